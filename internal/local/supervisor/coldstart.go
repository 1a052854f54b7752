package supervisor

import (
	"errors"
	"os"
	"time"

	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/etcd/resize"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// coldStart readies the directory of a plane of which nothing runs, and returns its ports.
func coldStart(dir layout.Dir, request layout.Request) (layout.Ports, error) {
	p, err := dir.Load()
	if err != nil {
		return nil, err
	}
	stored := p.Record.Copy()
	if err := dropRestore(p, request); err != nil {
		return nil, err
	}
	p.Record.Completed = false // it is not degraded for having yet to start
	if run := p.Record.Backups.Running; run != nil {
		p.Record.Backups.Running = new(*run)
		p.Record.Backups.Running.Since = time.Now().UTC().Truncate(time.Second) // its limits count from here
	}
	for i, s := range p.Running() {
		view := p
		if i >= len(p.Shards) {
			view = p.Other()
		}
		if view.StartsEmpty(s) {
			if err := startEmpty(p, s, view.Desired(s.Name)); err != nil {
				return nil, err
			}
		}
	}
	if !sameRecord(p.Record, stored) {
		if err := dir.SaveRecord(p.Record); err != nil {
			return nil, err
		}
		p.Reshape()
	}
	err = errors.Join(dir.DropFront(), os.RemoveAll(dir.Seeds(p.Record.MoveSeed().ID)), p.AssignPorts())
	return p.Ports, err
}

// startEmpty has a shard founded anew. With no data to carry, whatever change was under way is over, and
// the spec is had at once.
func startEmpty(p *layout.Plane, s shard.Shard, desired record.Desired) error {
	built := p.Built(s)
	next := built.Incarnation
	if built.Phase != record.Founding {
		next = p.Record.NextIncarnation(time.Now())
	}
	built.Refound(next, desired.Replicas)
	resize.Follow(built, desired)
	return layout.Discard(p.Dir.Volumes(s)...)
}

// dropRestore ends the restore of an earlier request, whose seeds may be damaged by now.
func dropRestore(p *layout.Plane, request layout.Request) error {
	switch r := p.Record.Restore; {
	case r == nil || request.Restore != nil && request.Restore.ID == r.ID:
	case !r.InPlace():
		return errors.New("the plane's restore was cut short; " + p.Dir.UpCommand() + " begins it again")
	default:
		restore.Withdraw(p.Record, "the plane was stopped")
	}
	return nil
}
