// Package history judges what a test saw of a shard while it disturbed a plane. It is pure.
package history

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// MaxGap is the longest that a shard of three may go without acknowledging a write.
	MaxGap = 2 * time.Second
	// minAcknowledged writes of each kind are needed to show anything.
	minAcknowledged = 10
)

// Shard is all that was seen of one shard.
type Shard struct {
	Name          string
	Before, After Shape
	Traffic       []Traffic
	// Pods has each member's state at the start, and then every change in order.
	Pods []PodState
	// Transfers are the raft terms that began because a leader handed over.
	Transfers sets.Set[uint64]
	// LossAnnounced is true if a new Event said that the shard started empty.
	LossAnnounced bool
}

// Shape is a shard at one moment. That of an unmanaged shard is zero.
type Shape struct {
	Members         int
	InMemory        bool
	ClusterID, Term uint64
}

// PodState says whether a member's pod is ready.
type PodState struct {
	Name string
	Up   bool
}

// Traffic is what all writers of one kind did between Start and End.
type Traffic struct {
	Kind       string
	Start, End time.Time
	Writes     []Write
	// Exhausted is true if a writer reached its bound before End.
	Exhausted bool
	// Stored are the names that were found afterwards.
	Stored sets.Set[string]
}

// Write is one request. One that failed may or may not have been stored.
type Write struct {
	Name       string
	Sent, Done time.Time
	// Failure is the cause, or empty for a write that was acknowledged.
	Failure string
}

// Replicated reports whether the shard had three members before and after.
func (s Shard) Replicated() bool { return s.Before.Members == 3 && s.After.Members == 3 }

// Volatile reports whether the shard is a single member in memory, which alone may lose writes.
func (s Shard) Volatile() bool {
	return s.Before.Members == 1 && s.After.Members == 1 && s.Before.InMemory && s.After.InMemory
}

// Faults lists the promises that were broken.
func (s Shard) Faults() []string {
	faults := s.dataFaults()
	if s.Replicated() {
		faults = append(faults, s.availabilityFaults()...)
	}
	for i, fault := range faults {
		faults[i] = "shard " + s.Name + ": " + fault
	}
	return faults
}

// OwesEvent reports whether the shard lost data, as it may, and has not said so.
func (s Shard) OwesEvent() bool {
	lost := slices.ContainsFunc(s.Traffic, func(t Traffic) bool { return len(t.lost()) > 0 })
	return s.Volatile() && !s.LossAnnounced && (lost || s.Before.ClusterID != s.After.ClusterID)
}

func (s Shard) dataFaults() (faults []string) {
	if s.OwesEvent() {
		faults = append(faults, "it lost its data, and no Event says so")
	}
	if !s.Volatile() && s.Before.ClusterID != s.After.ClusterID {
		faults = append(faults, "it is another cluster than before")
	}
	for _, t := range s.Traffic {
		if n := len(t.acknowledged()); n < minAcknowledged {
			faults = append(faults, fmt.Sprintf("%d acknowledged %s are too few to show anything", n, t.Kind))
		}
		if t.Exhausted {
			faults = append(faults, "the writers of "+t.Kind+" stopped early")
		}
		lost := t.lost()
		if s.Volatile() {
			lost = slices.DeleteFunc(lost, func(w Write) bool { return !t.followsSurvivor(w) })
		}
		if len(lost) > 0 {
			faults = append(faults, fmt.Sprintf("%d acknowledged %s are lost, first %s", len(lost), t.Kind, lost[0].Name))
		}
	}
	return faults
}

func (s Shard) availabilityFaults() (faults []string) {
	if down := s.mostDown(); len(down) > 1 {
		faults = append(faults, strings.Join(down, " and ")+" were down at once")
	}
	if len(s.Pods) < s.Before.Members || s.Before.Term == 0 || s.After.Term < s.Before.Term {
		faults = append(faults, "its pods or raft terms were not seen")
	}
	for term := s.Before.Term + 1; term <= s.After.Term; term++ {
		if !s.Transfers.Has(term) {
			faults = append(faults, fmt.Sprintf("term %d began with an election that no leader asked for", term))
		}
	}
	for _, t := range s.Traffic {
		if from, gap := t.longestGap(); gap > MaxGap {
			faults = append(faults, fmt.Sprintf("no write of %s was acknowledged for %s from %s",
				t.Kind, gap.Round(time.Millisecond), from.UTC().Format("15:04:05.000")))
		}
	}
	return faults
}

func (s Shard) mostDown() (most []string) {
	down := sets.New[string]()
	for _, pod := range s.Pods {
		if down.Delete(pod.Name); !pod.Up {
			down.Insert(pod.Name)
		}
		if down.Len() > len(most) {
			most = sets.List(down)
		}
	}
	return most
}

// acknowledged is in the order of the answers.
func (t Traffic) acknowledged() []Write {
	writes := slices.DeleteFunc(slices.Clone(t.Writes), func(w Write) bool { return w.Failure != "" })
	slices.SortFunc(writes, func(a, b Write) int { return a.Done.Compare(b.Done) })
	return writes
}

func (t Traffic) lost() []Write {
	return slices.DeleteFunc(t.acknowledged(), func(w Write) bool { return t.Stored.Has(w.Name) })
}

// followsSurvivor reports whether an earlier write is still there, so that no restart explains w's loss.
func (t Traffic) followsSurvivor(w Write) bool {
	return slices.ContainsFunc(t.Writes, func(earlier Write) bool {
		return earlier.Failure == "" && t.Stored.Has(earlier.Name) && earlier.Done.Before(w.Sent)
	})
}

// longestGap counts the silences at either end too.
func (t Traffic) longestGap() (from time.Time, gap time.Duration) {
	last := t.Start
	for _, w := range append(t.acknowledged(), Write{Done: t.End}) {
		if w.Done.Sub(last) > gap {
			from, gap = last, w.Done.Sub(last)
		}
		if w.Done.After(last) {
			last = w.Done
		}
	}
	return from, gap
}

// Report gives the figures, a line for the shard's members and one for each kind.
func (s Shard) Report() (lines []string) {
	if s.Replicated() {
		lines = append(lines, fmt.Sprintf("shard %s: at most %d down, raft term %d to %d", s.Name, len(s.mostDown()), s.Before.Term, s.After.Term))
	}
	for _, t := range s.Traffic {
		causes := map[string]int{}
		for _, w := range t.Writes {
			if w.Failure != "" {
				causes[w.Failure]++
			}
		}
		acknowledged := len(t.acknowledged())
		_, gap := t.longestGap()
		line := fmt.Sprintf("shard %s (members: %d to %d), %s: %d acknowledged, %d lost, longest gap %s, %d failed",
			s.Name, s.Before.Members, s.After.Members, t.Kind, acknowledged, len(t.lost()), gap.Round(time.Millisecond), len(t.Writes)-acknowledged)
		for _, cause := range slices.Sorted(maps.Keys(causes)) {
			line += fmt.Sprintf("; %d × %s", causes[cause], cause)
		}
		lines = append(lines, line)
	}
	return lines
}

var handOver = regexp.MustCompile(`\[term (\d+)\] received MsgTimeoutNow from \w+ and starts an election`)

// Transfer returns the term that begins, if a line of etcd's log says that the leader told this
// member to take over. Unlike an Event, the line is there whatever happens to the operator.
func Transfer(line string) (term uint64, found bool) {
	match := handOver.FindStringSubmatch(line)
	if match == nil {
		return 0, false
	}
	term, err := strconv.ParseUint(match[1], 10, 64)
	return term + 1, err == nil
}
