package history

import "slices"

// sighting is an object as someone saw it.
type sighting struct {
	key string
	Object
	// written is true if the revision is known to be that of the write itself.
	written bool
}

// sightings yields all that clients and watchers saw with a revision.
func (t Traffic) sightings(yield func(sighting) bool) {
	var all []sighting
	listed := func(contents Contents) {
		for key, o := range contents {
			all = append(all, sighting{key, o, false})
		}
	}
	for _, op := range t.Ops {
		all = append(all, sighting{op.Key, op.Object, op.Verb != Read})
	}
	for _, step := range slices.Concat(t.Watchers...) {
		if listed(step.List); step.List == nil {
			all = append(all, sighting{step.Key, step.Object, true})
		}
	}
	listed(t.Stored)
	for _, s := range all {
		if s.Revision != 0 && !yield(s) {
			return
		}
	}
}
