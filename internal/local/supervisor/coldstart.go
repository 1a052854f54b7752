package supervisor

import (
	"time"

	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/record"
	"github.com/shardplane/shardplane/internal/resize"
)

// coldStart readies the directory of a plane of which nothing runs.
func coldStart(dir layout.Dir) error {
	p, err := dir.Load()
	if err != nil {
		return err
	}
	var refounded bool
	for _, s := range p.ManagedShards() {
		if !p.StartsEmpty(s) {
			continue
		}
		if err := layout.Discard(dir.Volumes(s)...); err != nil {
			return err
		}
		// With no data to carry, whatever change was under way is over, and the spec is had at once.
		built, wish := p.Record.Shard(s.Name), p.Wish(s.Name)
		before := built.ShapeKey()
		next := built.Incarnation
		if built.Phase != record.Founding {
			next = p.Record.NextIncarnation(time.Now())
		}
		built.Refound(next, wish.Replicas)
		resize.Follow(built, wish)
		refounded = refounded || built.ShapeKey() != before
	}
	if refounded {
		if err := dir.SaveRecord(p.Record); err != nil {
			return err
		}
		p.Reshape()
	}
	return p.AssignPorts()
}
