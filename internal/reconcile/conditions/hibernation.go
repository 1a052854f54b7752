package conditions

import (
	"cmp"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// Hibernation is how far a plane has come on its way to sleep, or back.
type Hibernation struct {
	Waking bool
	// Waiting completes "it waits for". It is empty once no pod is left.
	Waiting string
}

func (f Facts) etcdStopped() bool { return f.Record != nil && f.Record.Hibernated }

func hibernating(f Facts) *Problem {
	switch h := f.Hibernation; {
	case h == nil || h.Waiting == "":
		return nil
	case h.Waking:
		return problemf("Waking", "the plane waits for %s", h.Waiting)
	default:
		return problemf("Hibernating", "the plane waits for %s", h.Waiting)
	}
}

// hibernated leaves a plane alone that still serves while its move ends.
func hibernated(f Facts) *Problem {
	if f.Hibernation == nil || !f.etcdStopped() && !f.Quiesced && !f.Hibernation.Waking {
		return nil
	}
	return cmp.Or(hibernating(f), &Problem{Reason: v1alpha1.ReasonHibernated, Message: "nothing runs until spec.hibernated is removed"})
}

func etcdStopped(f Facts) *Problem {
	if !f.etcdStopped() {
		return nil
	}
	return hibernated(f)
}

func whileAwake(rules ...rule) rule {
	return func(f Facts) *Problem {
		if f.etcdStopped() || f.Offline != nil {
			return nil
		}
		return firstOf(rules, f)
	}
}
