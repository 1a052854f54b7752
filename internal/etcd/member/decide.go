package member

import (
	"fmt"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Own is what a member knows of itself before it starts.
type Own struct {
	Name, Ticket string
	// Seated is false for a member that is leaving.
	Seated  bool
	HasData bool
	// StartRevision is that of the data's incarnation, or zero if that is not known.
	StartRevision int64
	// Unattended is true when no rebuild is to be expected, because nothing heals the shard.
	Unattended bool
}

// Decide picks a member's start. It is pure.
func Decide(s *record.Shard, own Own) (Start, error) {
	// Every member of a rebuilt incarnation has its label, so data without one is from before.
	superseded := (own.StartRevision != 0 || s.Rebuilt) && own.StartRevision < s.Incarnation.StartRevision
	order := s.Rebuild.Order
	switch {
	case s.Phase == record.Halted:
		return "", Held{error: fmt.Errorf("shard %s is halted, to be rebuilt", s.Name), halted: true}
	case s.Phase == record.Rebuilding && own.HasData && own.StartRevision == order.Incarnation.StartRevision:
		return Restart, nil
	case s.Phase == record.Rebuilding && own.Name == order.Founder && own.Ticket == order.Ticket:
		return Rebuild, nil
	case s.Phase == record.Rebuilding:
		return "", Hold(fmt.Errorf("shard %s is being rebuilt", s.Name))
	case own.HasData && !superseded:
		return Restart, nil
	case !own.Seated:
		return "", Hold(fmt.Errorf("%s is leaving shard %s, so it does not join", own.Name, s.Name))
	case s.Phase == record.Founding:
		return Found, nil
	case s.Replicas > 1:
		return Join, nil
	case s.Storage.Type == v1alpha1.EmptyDir && (s.OnlyEvents() || own.Unattended):
		return Refound, nil
	case s.Storage.Type == v1alpha1.EmptyDir:
		return "", Hold(fmt.Errorf("shard %s starts empty once the controllers have been stopped", s.Name))
	case own.HasData:
		return "", Hold(fmt.Errorf("the volume of %s is from before shard %s was last rebuilt", own.Name, s.Name))
	}
	return "", Hold(ErrDataLost)
}
