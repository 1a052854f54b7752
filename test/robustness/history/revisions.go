package history

import (
	"cmp"
	"fmt"
	"slices"
)

// change is what one revision did.
type change struct{ kind, key, value string }

// revisions is what is remembered of one shard or kind between rounds. No loss excuses a breach here.
type revisions struct {
	named map[int64][]change
	// highest is the op that saw the highest revision.
	highest Op
	// inherited bounds the revisions that kinds have brought from other shards, where each may have named another change.
	inherited int64
}

func newRevisions() *revisions { return &revisions{named: map[int64][]change{}} }

func (r *revisions) check(kinds ...Traffic) []string {
	problems := r.wentBack(kinds)
	for _, t := range kinds {
		problems = append(problems, r.reused(t)...)
	}
	return problems
}

// wentBack finds writes whose revision is not above all that were seen before they were sent.
func (r *revisions) wentBack(kinds []Traffic) (problems []string) {
	var sent []Op
	for _, t := range kinds {
		sent = append(sent, t.Ops...)
	}
	slices.SortFunc(sent, byStart)
	returned := slices.SortedFunc(slices.Values(sent), func(a, b Op) int { return cmp.Compare(a.To, b.To) })
	see := func(op Op) {
		if op.Revision > r.highest.Revision {
			r.highest = op
		}
	}
	for _, op := range sent {
		for ; len(returned) > 0 && returned[0].To < op.From; returned = returned[1:] {
			see(returned[0])
		}
		if op.Acknowledged() && op.Verb != Delete && op.Revision <= r.highest.Revision {
			problems = append(problems, fmt.Sprintf("revisions went back\n\t%s\n\t%s", r.highest, op))
		}
	}
	for _, op := range returned {
		see(op)
	}
	return problems
}

// reused finds revisions that name two changes.
func (r *revisions) reused(t Traffic) (problems []string) {
	for s := range t.sightings {
		now := change{t.Kind, s.key, s.Value}
		if s.Revision <= r.inherited || slices.Contains(r.named[s.Revision], now) {
			continue
		}
		for _, was := range r.named[s.Revision] {
			problems = append(problems, fmt.Sprintf("revision %d names both %q and %q", s.Revision, was, now))
		}
		r.named[s.Revision] = append(r.named[s.Revision], now)
	}
	return problems
}

func disagreements(members []Member) (problems []string) {
	for _, m := range members {
		switch first := members[0]; {
		case m.ClusterID != first.ClusterID:
			problems = append(problems, fmt.Sprintf("%s is in cluster %x, and %s in %x", first.Name, first.ClusterID, m.Name, m.ClusterID))
		case m.Hash != first.Hash:
			problems = append(problems, fmt.Sprintf("the data of %s hashes to %x, and that of %s to %x", first.Name, first.Hash, m.Name, m.Hash))
		}
	}
	return problems
}
