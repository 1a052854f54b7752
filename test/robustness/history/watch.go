package history

import (
	"fmt"
	"maps"
	"slices"
)

// Apply returns what a watcher holds after a step. It may change c, but not the step.
func (c Contents) Apply(step Step) Contents {
	switch {
	case step.List != nil:
		return maps.Clone(step.List)
	case step.Value == Absent:
		delete(c, step.Key)
	default:
		c[step.Key] = step.Object
	}
	return c
}

// view is what a watcher holds. Its first step is a list.
type view struct {
	contents Contents
	revision int64
}

func (v *view) follow(steps []Step, k *kind, loss Loss) (disorder, deletions []string) {
	for _, step := range steps {
		if problem := v.objection(step, k); problem != "" {
			disorder = append(disorder, problem)
		}
		for _, key := range slices.Sorted(maps.Keys(v.contents)) {
			held, listed := v.contents[key], step.List[key]
			gone := step.Key == key && step.Value == Absent
			if step.List != nil && loss == Nothing {
				if gone = listed.Value == Absent; !gone && listed.Revision < held.Revision {
					disorder = append(disorder, fmt.Sprintf("a list took %s back from %+v to %+v", key, held, listed))
				}
			}
			if gone && !k.deleted(held.Value, step) {
				deletions = append(deletions, fmt.Sprintf("%s, held as %q, was gone at revision %d (%.3fs), but nobody had deleted it", key, held.Value, step.Revision, step.At.Seconds()))
			}
		}
		v.contents, v.revision = v.contents.Apply(step), step.Revision
	}
	return disorder, deletions
}

// deleted reports whether a delete can have landed on a value by the time of a step. A list may
// have skipped the values between.
func (k *kind) deleted(value string, by Step) bool {
	return slices.ContainsFunc(k.successors[value], func(op Op) bool {
		inTime := op.From <= by.At && op.ExpectRevision < by.Revision
		return inTime && (op.Verb == Delete || by.List != nil && k.deleted(op.Value, by))
	})
}

func (v *view) objection(step Step, k *kind) string {
	held := v.contents[step.Key].Value
	replaced, written := k.replaces[step.Value]
	switch {
	case step.List != nil && step.Revision < v.revision:
		return fmt.Sprintf("a list at revision %d came after revision %d", step.Revision, v.revision)
	case step.List != nil:
	case step.Revision <= v.revision:
		return fmt.Sprintf("an event for %s at revision %d came after revision %d", step.Key, step.Revision, v.revision)
	case step.Value == Absent && held == Absent:
		return fmt.Sprintf("%s was deleted at revision %d, but never added", step.Key, step.Revision)
	case step.Value == Absent:
	case step.Value == held && k.touchable && k.copied[held]:
	case !written:
		return fmt.Sprintf("%s became %q at revision %d, which no write can have stored", step.Key, step.Value, step.Revision)
	case replaced != held:
		return fmt.Sprintf("%s went from %q to %q at revision %d, but that write replaced %q", step.Key, held, step.Value, step.Revision, replaced)
	}
	return ""
}

func (v *view) differences(stored Contents) (problems []string) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(stored)), maps.Keys(v.contents))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if v.contents[key] != stored[key] {
			problems = append(problems, fmt.Sprintf("it holds %s as %+v, and the store as %+v", key, v.contents[key], stored[key]))
		}
	}
	return problems
}
