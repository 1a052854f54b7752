package history

import "slices"

// sighting is an object as someone saw it.
type sighting struct {
	key string
	Object
}

// sightings yields all that clients and watchers saw with a revision.
func (t Traffic) sightings(yield func(sighting) bool) {
	var all []sighting
	listed := func(contents Contents) {
		for key, o := range contents {
			all = append(all, sighting{key, o})
		}
	}
	for _, op := range t.Ops {
		all = append(all, sighting{op.Key, op.Object})
	}
	for _, step := range slices.Concat(t.Watchers...) {
		if listed(step.List); step.List == nil {
			all = append(all, sighting{step.Key, step.Object})
		}
	}
	listed(t.Stored)
	for _, s := range all {
		if s.Revision != 0 && !yield(s) {
			return
		}
	}
}
