package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Rule names a promise that a history can break.
type Rule string

func (r Rule) Error() string { return "the rule that " + string(r) }

// The rules.
const (
	Linearizable  Rule = "each key is linearizable"
	Decidable     Rule = "the check ends in time"
	OneHistory    Rule = "a shard has one history"
	WatchInOrder  Rule = "a watcher misses nothing and keeps the order"
	TrueDeletions Rule = "a watcher sees no false deletion"
	SameUID       Rule = "an object keeps its UID"
	WatchCatchUp  Rule = "a watcher's view ends equal to the store"
	EnoughTraffic Rule = "there is traffic on both sides of a fault"
)

// MinWrites of each kind must be acknowledged before a fault, and as many after it.
const MinWrites = 3

// Violation is a broken rule.
type Violation struct {
	Rule Rule
	// Where is a shard or a kind.
	Where, Detail string
}

func (v Violation) Error() string {
	return fmt.Sprintf("%s breaks %s: %s", v.Where, v.Rule, v.Detail)
}

// Unwrap lets errors.Is find a rule among many violations.
func (v Violation) Unwrap() error { return v.Rule }

// Checker judges the rounds of one run, in order.
type Checker struct {
	limit  time.Duration
	shards map[string]*revisions
	kinds  map[string]*kind
}

// kind is what is remembered of one kind between rounds.
type kind struct {
	keys map[string]*register
	// replaces has the expected value of each write that may have landed, by the value written.
	replaces map[string]string
	// successors has the same writes and the deletes, by the value expected.
	successors map[string][]Op
	// uids are by value, and copied has the values that a mover may have written.
	uids   map[string]string
	copied map[string]bool
	// touchable is true in a round that may give those another revision.
	touchable bool
	// revisions follow the kind from shard to shard.
	revisions *revisions
	views     []view
}

// NewChecker returns a checker that gives up on a key, and fails it, after limit.
func NewChecker(limit time.Duration) *Checker {
	return &Checker{limit: limit, shards: map[string]*revisions{}, kinds: map[string]*kind{}}
}

// Check returns the rules that the next round breaks.
func (c *Checker) Check(r Round) (found []Violation) {
	for _, s := range r.Shards {
		note := func(where string, rule Rule, details ...string) {
			// One fault can break a rule for every key.
			for _, detail := range details[:min(len(details), 2)] {
				found = append(found, Violation{rule, where, detail})
			}
		}
		note("shard "+s.Name, OneHistory, disagreements(s.Members)...)
		for _, t := range s.Kinds {
			t = t.withExpiries()
			k := c.remember(t, r.Fault)
			note(t.Kind, OneHistory, k.revisions.check(t)...)
			note(t.Kind, SameUID, k.changedUIDs(t)...)
			illegal, undecided := k.linearize(r, s.MayLose, t, c.limit)
			note(t.Kind, Linearizable, illegal...)
			note(t.Kind, Decidable, undecided...)
			for i, steps := range t.Watchers {
				watcher := fmt.Sprintf("watcher %d of %s", i, t.Kind)
				disorder, deletions := k.views[i].follow(steps, k, s.MayLose)
				note(watcher, WatchInOrder, disorder...)
				note(watcher, TrueDeletions, deletions...)
				if !r.Aborted {
					note(watcher, WatchCatchUp, k.views[i].differences(t.Stored)...)
				}
			}
			if !r.Aborted {
				note(t.Kind, EnoughTraffic, thin(t, r.Fault)...)
			}
		}
		note("shard "+s.Name, OneHistory, c.acrossKinds(s)...)
	}
	return found
}

// acrossKinds compares the revisions of kinds that spent the whole round in one etcd cluster.
func (c *Checker) acrossKinds(s Shard) []string {
	stayed := slices.DeleteFunc(slices.Clone(s.Kinds), func(t Traffic) bool { return t.Moves > 0 })
	if c.shards[s.Name] == nil || len(stayed) < len(s.Kinds) {
		c.shards[s.Name] = newRevisions()
	}
	for _, t := range s.Kinds {
		if t.Moves > 0 {
			c.shards[s.Name].inherited = max(c.shards[s.Name].inherited, c.kinds[t.Kind].revisions.highest.Revision)
		}
	}
	if len(stayed) < 2 {
		return nil
	}
	return c.shards[s.Name].check(stayed...)
}

func (c *Checker) remember(t Traffic, fault Span) *kind {
	k := c.kinds[t.Kind]
	if k == nil {
		k = &kind{
			keys: map[string]*register{}, replaces: map[string]string{}, successors: map[string][]Op{},
			uids: map[string]string{}, copied: map[string]bool{}, revisions: newRevisions(), views: make([]view, len(t.Watchers)),
		}
		c.kinds[t.Kind] = k
	}
	k.touchable = t.Touched
	for _, op := range t.Ops {
		if op.Verb == Read || op.Outcome == Refused {
			continue
		}
		if op.Verb != Create {
			k.successors[op.Expect] = append(k.successors[op.Expect], op)
		}
		if op.Verb != Delete {
			k.replaces[op.Value], k.copied[op.Value] = op.Expect, t.Moves > 0 && op.From < fault.To
		}
	}
	return k
}

// changedUIDs finds a value under two UIDs, or under another than the value that it replaced.
func (k *kind) changedUIDs(t Traffic) (problems []string) {
	for s := range t.sightings {
		if s.Value == Absent {
			continue
		}
		if was := cmp.Or(k.uids[s.Value], k.uids[k.replaces[s.Value]], s.UID); was != s.UID {
			problems = append(problems, fmt.Sprintf("%s had the UID %s, and as %q has %s", s.key, was, s.Value, s.UID))
		}
		k.uids[s.Value] = s.UID
	}
	return problems
}

func thin(t Traffic, fault Span) (problems []string) {
	var before, after int
	for _, op := range t.Ops {
		switch {
		case !op.Acknowledged():
		case op.To <= fault.From:
			before++
		case op.From >= fault.To:
			after++
		}
	}
	if min(before, after) < MinWrites {
		problems = append(problems, fmt.Sprintf("%d writes were acknowledged before it and %d after; each side needs %d", before, after, MinWrites))
	}
	for i, steps := range t.Watchers {
		if !HasEvent(steps) {
			problems = append(problems, fmt.Sprintf("watcher %d got no event", i))
		}
	}
	return problems
}

// HasEvent reports whether a watcher did more than list.
func HasEvent(steps []Step) bool {
	return slices.ContainsFunc(steps, func(s Step) bool { return s.List == nil })
}
