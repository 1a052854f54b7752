// Package history judges what clients and watchers saw of a plane while faults struck it. It is pure.
//
// The caller must never write a value twice, and must give every write the value that it replaces.
package history

import (
	"fmt"
	"slices"
	"time"
)

// Absent is the value of a key that does not exist.
const Absent = ""

// Object is what a key held. Its Revision is the resourceVersion.
type Object struct {
	Value    string
	Revision int64
	UID      string
}

// Contents are the objects of one kind, by key.
type Contents map[string]Object

// Verb is what a request asked for.
type Verb string

// A list is recorded as a Read of each key.
const (
	Read   Verb = "read"
	Create Verb = "create"
	Update Verb = "update"
	Delete Verb = "delete"
)

// Outcome is what a client knows of its request.
type Outcome string

// A read that failed says nothing, and is not recorded.
const (
	Done Outcome = "done"
	// Refused means that the key did not hold what the write expected.
	Refused Outcome = "refused"
	// Unknown means that the write may land at any later time, or never.
	Unknown Outcome = "unknown"
)

// Span is a stretch of time, counted from the start of the run.
type Span struct{ From, To time.Duration }

// Op is one request about one key.
type Op struct {
	Span
	Verb Verb
	Key  string
	// Expect is the value that a write replaces, and ExpectRevision the one that it must have.
	Expect         string
	ExpectRevision int64
	// Object is what was read or written. A delete, and a write that is not Done, have no revision.
	Object
	Outcome Outcome
}

// Acknowledged reports whether the op is a write that is known to have landed.
func (o Op) Acknowledged() bool { return o.Verb != Read && o.Outcome == Done }

func (o Op) String() string {
	what := fmt.Sprintf("%q at %d to %q: %s", o.Expect, o.ExpectRevision, o.Value, o.Outcome)
	if o.Verb == Read {
		what = fmt.Sprintf("%q", o.Value)
	}
	if o.Revision != 0 {
		what += fmt.Sprint(" at revision ", o.Revision)
	}
	return fmt.Sprintf("[%.3fs, %.3fs] %s %s %s", o.From.Seconds(), o.To.Seconds(), o.Verb, o.Key, what)
}

// Failure is a request that was neither answered nor refused. No rule forbids it.
type Failure struct {
	Span
	Verb  Verb
	Cause string
}

func (f Failure) String() string {
	return fmt.Sprintf("[%.3fs, %.3fs] %s: %s", f.From.Seconds(), f.To.Seconds(), f.Verb, f.Cause)
}

// Step is one thing that a watcher learned: a list, or else an event.
type Step struct {
	At time.Duration
	// List is not nil for a list, which has only a Revision besides.
	List Contents
	Key  string
	// Object has the value Absent for a deletion.
	Object
}

// Loss is how much of a shard a fault may take.
type Loss int

// A key goes back at most once in a round, while the fault lasts, and only to a state that it was in.
const (
	Nothing Loss = iota
	// ThisRound spares the keys of earlier rounds, as a rebuild from a survivor does.
	ThisRound
	Everything
)

// Round is all that was seen around one fault.
type Round struct {
	// Fault lasts from the injection until the plane had healed.
	Fault  Span
	Shards []Shard
	// Aborted is true if the plane never came to rest, so that only what was seen until then is judged.
	Aborted bool
}

// Shard is one shard's part of a round. It has the kinds that it held at the end.
type Shard struct {
	Name    string
	MayLose Loss
	Kinds   []Traffic
	// Members is what each said once the round was over.
	Members []Member
}

// Traffic is one kind's part of a round.
type Traffic struct {
	Kind string
	// Moves is how often the fault had the kind copied into a new etcd cluster.
	Moves int
	// Touched is true if the fault took the router away, which gives an event to objects that a mover has written.
	Touched bool
	// TTL, if set, is how long after its last write an object may go by itself.
	TTL time.Duration
	// Ops concern keys that no earlier round used.
	Ops      []Op
	Failures []Failure
	// Watchers has the steps of each watcher since the round before.
	Watchers [][]Step
	// Breaks counts the watches that have ended.
	Breaks int
	// Stored has the keys of all rounds, as listed during Listed, after the last op.
	Stored Contents
	Listed Span
}

// anyRevision is what an expiry expects.
const anyRevision = -1

// withExpiries adds, for each value that was seen, a delete that may land once its time is up. A write
// that came and went unseen is as good as one that never landed, and the search would try them in every order.
func (t Traffic) withExpiries() Traffic {
	if t.TTL == 0 {
		return t
	}
	seen := map[string]bool{}
	for s := range t.sightings {
		seen[s.Value] = s.Value != Absent
	}
	ops := slices.Clone(t.Ops)
	for _, op := range t.Ops {
		if op.Verb != Read && seen[op.Value] {
			due := Span{From: op.From + t.TTL, To: op.From + t.TTL}
			ops = append(ops, Op{Span: due, Verb: Delete, Key: op.Key, Expect: op.Value, ExpectRevision: anyRevision, Outcome: Unknown})
		}
	}
	t.Ops = ops
	return t
}

// Member is an etcd member's account of its data. All of a shard must hash the same revisions.
type Member struct {
	Name      string
	ClusterID uint64
	Hash      uint32
}
