package supervisor

import (
	"cmp"
	"context"
	"os/exec"
	"strconv"
	"time"
)

const (
	// stopGrace is how long a process has to end by itself. All of them survive being killed.
	stopGrace = 10 * time.Second
	// controllerGrace is short, because a rebuild waits for the scheduler, which would spend five seconds
	// on giving up its Lease in the shard that is down.
	controllerGrace = 500 * time.Millisecond

	minBackoff, maxBackoff = 250 * time.Millisecond, 10 * time.Second
	// steadyAfter is how long a process must have run for its next end to count as the first.
	steadyAfter = 30 * time.Second
	// falseStartLimit is how many starts in a row must end early before that counts as a failure.
	falseStartLimit = 2
	// healingLimit is the same for a member that may yet be replaced.
	healingLimit = 7
)

// role is what differs between kinds of process. Each call makes one attempt.
type role interface {
	// wanted reports whether the process is to run at all. The caller holds the supervisor's mu.
	wanted(want *desired) bool
	// prepare returns the command to run, once it is safe to run it.
	prepare(ctx context.Context, want *desired) (*exec.Cmd, error)
	// settle finishes what the start of the process began, and returns nil once it serves.
	settle(ctx context.Context, want *desired) error
}

// hopeless marks an error of prepare that needs a person. Any other is waited out.
type hopeless struct{ error }

// unit is one process that may have to run.
type unit struct {
	// name is that of its log, and workload that of its template.
	name, workload string
	role           role
	grace          time.Duration
	// after, if set, returns the one that must be ready before this one starts. It needs the supervisor's mu.
	after func() *unit
	// stop ends it for good, and done is closed once it has ended.
	stop context.CancelFunc
	done chan struct{}

	// The rest is guarded by the supervisor's mu.
	slot string
	// changes counts those that are worth a new observation, and attempted is when its last failed attempt began.
	changes          int
	attempted        time.Time
	desired          *desired // under the layout that has it
	run              *run     // nil between processes
	waiting, failure string
	falseStarts      int
	// crashes counts the runs in a row that soon gave up by themselves.
	crashes int
	// unproven is true for a member that has yet to serve on new data, which is then not to blame.
	unproven   bool
	restarting bool
	// discard is a member's volume that is to be deleted before its next start.
	discard string
}

func newUnit(name, workload string, r role) *unit {
	return &unit{name: name, slot: name, workload: workload, role: r, grace: stopGrace}
}

// These three need the supervisor's mu.

func (u *unit) serves() bool {
	return u.run != nil && u.run.ready && !u.run.stopping && u.run.failing == ""
}

func (u *unit) outdated() bool {
	return u.run != nil && u.run.began.templates[u.workload].stamp != u.desired.templates[u.workload].stamp
}

func (u *unit) whyUnready() string {
	if u.run != nil && u.run.failing != "" {
		return u.run.failing
	}
	return cmp.Or(u.waiting, u.name+" is starting")
}

// forget drops all that is known of a member that has left. The caller holds the supervisor's mu.
func (u *unit) forget() {
	u.waiting, u.failure, u.falseStarts, u.crashes, u.restarting, u.discard = "", "", 0, 0, false, ""
}

// run is one life of a unit's process.
type run struct {
	pid   int
	since time.Time
	// crashed is true once it has ended with an error of its own, but for a port that is taken.
	crashed bool
	// began is what should run, as it was when this was started.
	began *desired
	// support is the unit that had to be ready first, if any.
	support *unit
	// ready is true once it has been seen to serve. failing says why it has ceased to.
	ready        bool
	failing      string
	failedProbes int
	// stop ends the process on purpose, after which stopping is true.
	stop     context.CancelFunc
	stopping bool
}

func (r *run) id() string { return strconv.Itoa(r.pid) }

// forsaken reports whether the process that this one needs has been away since it started. The caller holds the supervisor's mu.
func (r *run) forsaken() bool {
	return r.support != nil && (!r.support.serves() || r.support.run.since.After(r.since))
}

func (s *supervisor) wantFor(u *unit) *desired {
	s.mu.Lock()
	defer s.mu.Unlock()
	return u.desired
}

const forConfiguration = "for a new configuration"

// end has a running process make way for its successor. The caller holds mu.
func (s *supervisor) end(u *unit, why string) {
	if !u.run.stopping {
		s.log.Info("restarting "+why, "process", u.name)
		u.restarting, u.waiting = true, u.name+" is restarting"
		s.dismiss(u)
	}
}

// dismiss ends a unit's process, if it has one. The caller holds mu.
func (s *supervisor) dismiss(u *unit) {
	if u.run != nil && !u.run.stopping {
		u.run.stopping = true
		u.run.stop()
		s.touch(u)
	}
}

// touch has the next pass hear that a unit has changed. The caller holds mu.
func (s *supervisor) touch(u *unit) {
	u.changes++
	s.wake()
}
