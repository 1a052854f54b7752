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

func (v *view) follow(steps []Step, replaces map[string]string) (problems []string) {
	for _, step := range steps {
		if problem := v.objection(step, replaces); problem != "" {
			problems = append(problems, problem)
		}
		v.contents, v.revision = v.contents.Apply(step), step.Revision
	}
	return problems
}

func (v *view) objection(step Step, replaces map[string]string) string {
	held := v.contents[step.Key].Value
	replaced, written := replaces[step.Value]
	switch {
	case step.List != nil && step.Revision < v.revision:
		return fmt.Sprintf("a list at revision %d came after revision %d", step.Revision, v.revision)
	case step.List != nil:
	case step.Revision <= v.revision:
		return fmt.Sprintf("an event for %s at revision %d came after revision %d", step.Key, step.Revision, v.revision)
	case step.Value == Absent && held == Absent:
		return fmt.Sprintf("%s was deleted at revision %d, but never added", step.Key, step.Revision)
	case step.Value == Absent:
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
