package history

import (
	"cmp"
	"fmt"
	"slices"
)

// change is what one revision did.
type change struct{ kind, key, value string }

// revisions is what is remembered of one shard between rounds. No loss excuses a breach here.
type revisions struct {
	named map[int64]change
	// highest is the op that saw the highest revision.
	highest Op
}

func (r *revisions) check(s Shard) []string {
	return append(r.wentBack(s), r.reused(s)...)
}

// wentBack finds writes whose revision is not above all that were seen before they were sent.
func (r *revisions) wentBack(s Shard) (problems []string) {
	var sent []Op
	for _, t := range s.Kinds {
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
func (r *revisions) reused(s Shard) (problems []string) {
	for _, t := range s.Kinds {
		see := func(key string, o Object) {
			now := change{t.Kind, key, o.Value}
			if was, seen := r.named[o.Revision]; seen && was != now {
				problems = append(problems, fmt.Sprintf("revision %d names both %q and %q", o.Revision, was, now))
			}
			if o.Revision != 0 {
				r.named[o.Revision] = now
			}
		}
		seeAll := func(contents Contents) {
			for key, o := range contents {
				see(key, o)
			}
		}
		for _, op := range t.Ops {
			see(op.Key, op.Object)
		}
		for _, step := range slices.Concat(t.Watchers...) {
			if seeAll(step.List); step.List == nil {
				see(step.Key, step.Object)
			}
		}
		seeAll(t.Stored)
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
