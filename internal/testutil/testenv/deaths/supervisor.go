package deaths

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
)

const (
	supervisor = "supervisor"
	// removed is the cause that a member gives when the plane has taken it out of its shard.
	removed = "its shard no longer counts it as a member"
	// renewTime is how long after an apiserver's return a controller may yet give up its Lease.
	renewTime = 15 * time.Second
)

// run is one life of a process.
type run struct {
	name string
	pid  int
	// earlier is the run before it on the same files, if any.
	earlier *run
}

// damaged reports whether the test damaged its files, in this run or an earlier one.
func (r *run) damaged() bool {
	if r == nil {
		return false
	}
	_, marked := damagedPIDs.Load(r.pid)
	return marked || r.earlier.damaged()
}

// end is one that the supervisor did not order itself.
type end struct {
	*run
	cause string
	// withoutAPI is true if the apiserver was restarting.
	withoutAPI bool
}

// history is what the supervisor has logged.
type history struct {
	// runs and ends go back to the last check.
	runs []*run
	ends []end
	// latest goes by name. It lacks a member that has just got new files, and a supervisor that has stopped.
	latest  map[string]*run
	apiAway bool
	apiBack time.Time
}

func (h *history) read(line string) {
	field := parse(line)
	name, message := field["process"], field["msg"]
	pid, _ := strconv.Atoi(field["pid"])
	at, _ := time.Parse(time.RFC3339, field["time"])
	isAPI := strings.HasPrefix(name, kubebin.APIServer)
	switch {
	case message == "started":
		if name == supervisor {
			h.loseSupervisor()
		}
		h.latest[name] = &run{name: name, pid: pid, earlier: h.latest[name]}
		h.runs = append(h.runs, h.latest[name])
	case message == "stopped":
		delete(h.latest, supervisor)
	case message == "prepared" && !strings.HasPrefix(field["start"], "restart"):
		delete(h.latest, name)
	case message == "process ended":
		ended := h.latest[name]
		for ended != nil && pid != 0 && ended.pid != pid { // an apiserver's successor runs beside it
			ended = ended.earlier
		}
		if ended == nil {
			ended = &run{name: name} // it could not be started
		}
		h.ends = append(h.ends, end{ended, field["cause"], h.apiAway || at.Sub(h.apiBack) < renewTime})
		h.apiAway = h.apiAway || isAPI && threads.Killed(ended.pid)
	case isAPI && strings.HasPrefix(message, "restarting"):
		h.apiAway = true
	case isAPI && message == "ready" && h.apiAway:
		h.apiAway, h.apiBack = false, at
	}
}

// loseSupervisor notes that the latest one is gone. That is a death unless it said that it had stopped.
func (h *history) loseSupervisor() {
	if last := h.latest[supervisor]; last != nil {
		h.ends = append(h.ends, end{run: last, cause: "it is gone, and did not log that it had stopped"})
		delete(h.latest, supervisor)
	}
}

func (h *history) death(e end) Death {
	d := Death{Process: e.name, Cause: e.cause, Damaged: e.damaged()}
	byPlane := strings.Contains(e.cause, removed)
	// A local plane has one apiserver, so its end may cost the controllers their Leases.
	d.Ordered = threads.Killed(e.pid) || byPlane || e.withoutAPI && LostLeases.Covers(d)
	return d
}

func (h *history) damaged(name string) bool {
	return slices.ContainsFunc(h.runs, func(r *run) bool { return r.name == name && r.damaged() })
}

var attribute = regexp.MustCompile(`(\w+)=("(?:[^"\\]|\\.)*"|\S*)`)

// parse reads a line of slog's text handler.
func parse(line string) map[string]string {
	fields := map[string]string{}
	for _, match := range attribute.FindAllStringSubmatch(line, -1) {
		fields[match[1]] = match[2]
		if unquoted, err := strconv.Unquote(match[2]); err == nil {
			fields[match[1]] = unquoted
		}
	}
	return fields
}
