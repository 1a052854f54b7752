package supervisor

import (
	"errors"
	"time"

	"github.com/shardplane/shardplane/internal/etcd/resize"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// coldStart readies the directory of a plane of which nothing runs.
func coldStart(dir layout.Dir, request layout.Request) error {
	p, err := dir.Load()
	if err != nil {
		return err
	}
	changed, err := dropRestore(p.Record, request)
	if err != nil {
		return err
	}
	changed = changed || p.Record.Moves.Failures > 0
	p.Record.Moves.Failures = 0
	for i, s := range p.Running() {
		view := p
		if i >= len(p.Shards) {
			view = p.Other()
		}
		if !view.StartsEmpty(s) {
			continue
		}
		if err := layout.Discard(dir.Volumes(s)...); err != nil {
			return err
		}
		// With no data to carry, whatever change was under way is over, and the spec is had at once.
		built, desiredShard := p.Built(s), view.Desired(s.Name)
		before := built.ShapeKey()
		next := built.Incarnation
		if built.Phase != record.Founding {
			next = p.Record.NextIncarnation(time.Now())
		}
		built.Refound(next, desiredShard.Replicas)
		resize.Follow(built, desiredShard)
		changed = changed || built.ShapeKey() != before
	}
	if changed {
		if err := dir.SaveRecord(p.Record); err != nil {
			return err
		}
		p.Reshape()
	}
	return errors.Join(dir.DropFront(), p.AssignPorts())
}
