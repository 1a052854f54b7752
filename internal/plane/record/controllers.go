package record

import (
	"cmp"
	"slices"
)

// Controllers says how far kube-controller-manager and kube-scheduler have been stopped for data that
// goes back. They must not see that: the garbage collector remembers deleted owners for good, and the
// volume controller and the scheduler ignore an object whose resourceVersion is lower than it was.
//
// Whoever takes data back sets ControllersStopping, goes on at ControllersStopped, and clears it when
// no apiserver has the former data any more. A runtime runs neither program while any is set.
type Controllers string

// The steps. Only a runtime takes the second.
const (
	ControllersStopping Controllers = "Stopping"
	ControllersStopped  Controllers = "Stopped"
)

// Stop asks for them to be stopped, unless that has been done.
func (c *Controllers) Stop() { *c = cmp.Or(*c, ControllersStopping) }

func (r *Record) controllers() (all []*Controllers) {
	for i := range r.Shards {
		all = append(all, &r.Shards[i].Controllers)
	}
	if r.Move != nil {
		all = append(all, &r.Move.Controllers)
	}
	return all
}

// HoldsControllers reports whether the controllers must not run.
func (r *Record) HoldsControllers() bool {
	return slices.ContainsFunc(r.controllers(), func(c *Controllers) bool { return *c != "" })
}

// AwaitsControllers reports whether a rebuild or a restore has yet to hear that they have ended.
func (r *Record) AwaitsControllers() bool {
	return slices.ContainsFunc(r.controllers(), func(c *Controllers) bool { return *c == ControllersStopping })
}

// NoteControllersStopped is for a runtime that has seen them end, and starts none while they are held.
func (r *Record) NoteControllersStopped() {
	for _, c := range r.controllers() {
		if *c == ControllersStopping {
			*c = ControllersStopped
		}
	}
}

// OnlyEvents reports whether the shard holds nothing that the controllers read.
func (s Shard) OnlyEvents() bool {
	other := func(kind string) bool { return !IsEvents(kind) }
	return len(s.Kinds) > 0 && !slices.ContainsFunc(s.Kinds, other)
}

// Reincarnate notes the history that the shard serves now. If that has begun under running
// controllers, as it can while the operator is away, they are stopped late rather than never.
func (s *Shard) Reincarnate(serving Incarnation) {
	if serving.Token != s.Incarnation.Token && !s.OnlyEvents() {
		s.Controllers.Stop()
	}
	s.Incarnation = serving
}
