package supervisor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/move"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/support/shard"
)

// recheckBlocked is the time between checks of a move that cannot begin, each of which counts objects.
const recheckBlocked = 10 * time.Second

// moveKinds takes the plane to the layout that its spec wants, until ctx ends.
func (s *supervisor) moveKinds(ctx context.Context) {
	for pause := tick; s.pause(ctx, pause); {
		want := s.want()
		if pause = tick; !move.Due(want.Plane.Plane) {
			continue
		}
		if m := want.Record.Move; m != nil && m.Restore {
			failpoint.Reach("restore-" + string(m.Phase))
		}
		report, err := move.Advance(ctx, want.Plane.Plane, want.Generation, moveHost{s, want})
		if err = errors.Join(err, s.checkRestore(ctx, want)); err != nil && ctx.Err() == nil {
			s.log.Warn("a step of the move failed and will be tried again", "error", err)
			sleep(ctx, time.Second)
		}
		if report.Blocked != "" {
			pause = recheckBlocked
		}
		s.update(func() { s.moving = report })
		if now := s.want(); now.Record.Stage() != want.Record.Stage() {
			if described := move.Status(now.Plane.Plane, now.Generation, move.Report{}); want.Record.Restore == nil && now.Record.Restore == nil && described != nil {
				s.log.Info(status.DescribeMove(described), "phase", described.Phase)
			} else {
				s.log.Info("restoring", "step", restore.Status(now.Record, "").Message)
			}
			if now.Record.Move.In(v1alpha1.MoveRetiring) {
				s.restoreGuestObjects(ctx, now)
			}
			pause = 0
		}
	}
}

// moveHost is the supervisor as package move needs it, for one step.
type moveHost struct {
	s    *supervisor
	want *desired
}

func (h moveHost) Cluster(s shard.Shard) (etcdcluster.Cluster, error) { return h.want.Cluster(s) }

func (h moveHost) Store() credentials.Store { return h.want.Dir.Keys() }

func (h moveHost) Busy(context.Context) (string, error) {
	if h.want.Record.Trust.Rotating() {
		return "an authority is being rotated", nil
	}
	for _, k := range h.s.servingManagers() {
		if k.unsettled() || !k.ready() {
			return "shard " + k.shard + " is changing", nil
		}
	}
	if server := h.s.look(h.s.apiServer()); !server.Ready || server.Outdated {
		return kubebin.APIServer + " is starting", nil
	}
	return "", nil
}

func (h moveHost) Update(ctx context.Context, change func(*record.Record)) error {
	return h.s.amend(ctx, func(p *layout.Plane) error {
		was := p.Record.Move
		if move.Basis(p.Record, p.Generation) != move.Basis(h.want.Record, h.want.Generation) {
			return move.ErrStale
		}
		switch change(p.Record); {
		case was == nil:
			if err := p.AssignMovePorts(); err != nil {
				return err
			}
		case p.Record.Move == nil:
			if err := p.ReleasePorts(was); err != nil {
				return err
			}
		}
		// Keys are made only for what the record on disk has.
		return p.Dir.SaveRecord(p.Record)
	})
}

func (h moveHost) StopServers(_ context.Context, number int) (string, error) {
	// The mover has told it to end, and on a second signal it would drop its clients.
	if m, left := h.want.Record.Move, h.left(layout.APIServerSlot(number)); left != "" && m.Pause > 0 && time.Since(m.Since).Abs() < stopGrace {
		return left, nil
	}
	var server *unit
	h.s.update(func() {
		server = h.s.servers[number]
		delete(h.s.servers, number)
	})
	if server != nil {
		endUnits(server)
	}
	return h.left(layout.APIServerSlot(number)), nil
}

func (h moveHost) Unready(_ context.Context, number int) (string, error) {
	h.s.mu.Lock()
	defer h.s.mu.Unlock()
	if server := h.s.servers[number]; server != nil && server.report().Ready {
		return "", nil
	} else if server != nil && server.waiting != "" {
		return server.waiting, nil
	}
	return layout.APIServerSlot(number) + " is starting", nil
}

func (h moveHost) Discard(_ context.Context, shards []shard.Shard) (string, error) {
	for _, sh := range shards {
		var k *shardManager
		h.s.update(func() {
			k = h.s.managerOf(sh)
			h.s.shardManagers = slices.DeleteFunc(h.s.shardManagers, func(other *shardManager) bool { return other == k })
		})
		if k != nil {
			k.stopLoops()
			endUnits(k.units...)
		}
		if err := layout.Discard(h.want.Dir.Volumes(sh)...); err != nil {
			return "", err
		}
	}
	return h.left(layout.Mover), nil
}

func (h moveHost) left(slot string) string {
	if h.want.Dir.Slot(slot).Running() {
		return slot
	}
	return ""
}
