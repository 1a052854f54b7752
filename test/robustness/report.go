package robustness

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/shardplane/shardplane/test/robustness/history"
)

// Report sums up a run.
type Report struct {
	// Healed has the time from the start of each fault until the plane was whole, by kind of fault.
	Healed map[string][]time.Duration
	// Traffic is by kind of object.
	Traffic map[string]Totals
	// Service has an entry for each round and kind.
	Service []Service
	// Unchecked is what the target gave no way to check.
	Unchecked []string
}

// Totals count writes by outcome, reads of one key, requests that failed, and what watchers got.
type Totals struct {
	Acknowledged, Refused, Unknown, Reads, Failed, Events, Lists int
	LongestGap                                                   time.Duration
}

// Service is how one kind was served during one fault.
type Service struct {
	Fault, Kind string
	Moved       bool
	// LongestGap is between two acknowledged writes. The clients' own beat leaves gaps of up to about a second.
	LongestGap time.Duration
	Failures   []history.Failure
	// Breaks counts the watches that ended.
	Breaks int
}

func longestGap(ops []history.Op) (longest time.Duration) {
	var acknowledged []time.Duration
	for _, op := range ops {
		if op.Acknowledged() {
			acknowledged = append(acknowledged, op.To)
		}
	}
	slices.Sort(acknowledged)
	for i := 1; i < len(acknowledged); i++ {
		longest = max(longest, acknowledged[i]-acknowledged[i-1])
	}
	return longest
}

func newReport(target Target) Report {
	r := Report{Healed: map[string][]time.Duration{}, Traffic: map[string]Totals{}}
	if target.APIServers == nil {
		r.Unchecked = append(r.Unchecked, "restarts of apiservers")
	}
	if target.Members == nil {
		r.Unchecked = append(r.Unchecked, "the members' cluster IDs and hashes")
	}
	return r
}

func (r *Report) add(fault Fault, round history.Round) {
	r.Healed[fault.Kind] = append(r.Healed[fault.Kind], round.Fault.To-round.Fault.From)
	for _, s := range round.Shards {
		for _, t := range s.Kinds {
			r.Traffic[t.Kind] = r.Traffic[t.Kind].plus(t)
			r.Service = append(r.Service, Service{Fault: fault.Kind, Kind: t.Kind, Moved: t.Moves > 0, LongestGap: longestGap(t.Ops), Failures: t.Failures, Breaks: t.Breaks})
		}
	}
}

func (n Totals) plus(t history.Traffic) Totals {
	n.Failed, n.LongestGap = n.Failed+len(t.Failures), max(n.LongestGap, longestGap(t.Ops))
	for _, op := range t.Ops {
		switch {
		case op.Verb == history.Read:
			n.Reads++
		case op.Outcome == history.Done:
			n.Acknowledged++
		case op.Outcome == history.Refused:
			n.Refused++
		default:
			n.Unknown++
		}
	}
	for _, step := range slices.Concat(t.Watchers...) {
		if step.List != nil {
			n.Lists++
		} else {
			n.Events++
		}
	}
	return n
}

func (r Report) String() string {
	rows := []string{"FAULT\tCOUNT\tMEDIAN TO HEAL\tLONGEST"}
	for _, kind := range slices.Sorted(maps.Keys(r.Healed)) {
		took := slices.Sorted(slices.Values(r.Healed[kind]))
		rows = append(rows, fmt.Sprintf("%s\t%d\t%.1fs\t%.1fs", kind, len(took), took[(len(took)-1)/2].Seconds(), took[len(took)-1].Seconds()))
	}
	rows = append(rows, "", "KIND\tACKNOWLEDGED\tREFUSED\tUNKNOWN\tREADS\tWATCH EVENTS\tWATCH LISTS\tFAILED\tLONGEST GAP")
	for _, kind := range slices.Sorted(maps.Keys(r.Traffic)) {
		n := r.Traffic[kind]
		rows = append(rows, fmt.Sprintf("%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%.1fs", kind, n.Acknowledged, n.Refused, n.Unknown, n.Reads, n.Events, n.Lists, n.Failed, n.LongestGap.Seconds()))
	}
	for _, what := range r.Unchecked {
		rows = append(rows, "not checked: "+what)
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	// A builder takes every write.
	_, _ = fmt.Fprintln(table, strings.Join(rows, "\n"))
	_ = table.Flush()
	return text.String()
}
