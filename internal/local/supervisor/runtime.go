package supervisor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/internal/apiserver/admin"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/runbook"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/shard"
)

var _ reconcile.Runtime = (*supervisor)(nil)

func (s *supervisor) Record(context.Context) (*record.Record, error) { return s.dir.Record() }

// Update gives ports to all that the change adds before it saves the record, so that no member is ever without.
func (s *supervisor) Update(_ context.Context, change func(*record.Record) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	rec, err := s.dir.Record()
	if err != nil {
		return err
	}
	restoring, moving := rec.Restore, rec.Move.Live()
	if err := change(rec); err != nil {
		return err
	}
	if restoring != nil && rec.Restore == nil {
		failpoint.Reach("restore-ending")
		_ = os.RemoveAll(s.dir.Seeds(restoring.ID)) // else the next restore deletes them
	}
	if moving && rec.Move == nil {
		_ = os.RemoveAll(s.dir.Seeds(rec.MoveSeed().ID)) // as above
	}
	ports, err := s.place(nil).Ports.Covering(rec)
	if err == nil {
		err = s.savePorts(ports)
	}
	if err == nil {
		err = s.dir.SaveRecord(rec)
	}
	if err != nil {
		return err
	}
	s.wake()
	return s.savePorts(ports.Only(rec))
}

func (s *supervisor) changePorts(change func(layout.Ports) layout.Ports) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.savePorts(change(s.place(nil).Ports))
}

// savePorts needs s.writing.
func (s *supervisor) savePorts(ports layout.Ports) error {
	if s.closing { // its path may be another plane's by now
		return context.Canceled
	}
	if err := s.dir.KeepPorts(ports); err != nil {
		return err
	}
	s.locked(func() { s.ports = ports })
	return nil
}

// place puts a plane on the ports that it has now. Without one, the result is good for reaching managed shards.
func (s *supervisor) place(p *plane.Plane) *layout.Plane {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &layout.Plane{Plane: p, Dir: s.dir, Ports: s.ports}
}

func sameRecord(a, b *record.Record) bool {
	x, errX := json.Marshal(a)
	y, errY := json.Marshal(b)
	return errX == nil && errY == nil && bytes.Equal(x, y)
}

func (s *supervisor) SpecGeneration(context.Context) (int64, error) {
	hcp, err := s.dir.Spec()
	if err != nil {
		return 0, err
	}
	return hcp.Generation, nil
}

// lockPatience is short for work that is tried again by itself, so that status can say what it waits for.
const lockPatience = 2 * time.Second

var errLocked = errors.New("other maintenance is under way")

func (s *supervisor) Lock(ctx context.Context, sh shard.Shard, purpose reconcile.Purpose, work func(context.Context) error) error {
	waiting := ctx
	if purpose != reconcile.ToDefragment {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, lockPatience)
		defer cancel()
	}
	unlock, err := s.dir.LockShard(waiting, sh.Name, func() {})
	if errors.Is(err, context.DeadlineExceeded) {
		return errLocked
	}
	if err != nil {
		return err
	}
	defer unlock()
	return work(ctx)
}

func (s *supervisor) Event(kind, reason, message string) {
	level := slog.LevelInfo
	if kind == corev1.EventTypeWarning {
		level = slog.LevelWarn
	}
	s.log.Log(context.Background(), level, message, "reason", reason)
}

func (s *supervisor) Etcd(_ context.Context, sh shard.Shard) (reconcile.Etcd, error) {
	target, err := s.place(nil).DefragTarget(sh, defrag.Thresholds{})
	return reconcile.Reach(target), err
}

// API goes to the apiserver's own port, because the plane's may lead to another.
func (s *supervisor) API(_ context.Context, server observed.Instance) (reconcile.API, error) {
	config, err := s.dir.Admin()
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range s.apiServers() {
		if u.run != nil && u.run.id() == server.ID {
			config.Host = u.role.(apiServerRole).url(u.run.began)
			return admin.New(config, func() {})
		}
	}
	return nil, errors.New("it has ended")
}

func (s *supervisor) Secrets() credentials.Store { return watchedKeys{s.dir.Keys(), s} }

func (s *supervisor) Target() runbook.Target { return s.dir.Target() }

// Route leaves the front alone if it already leads to a later layout.
func (s *supervisor) Route(_ context.Context, rec *record.Record) error {
	return s.place(&plane.Plane{Record: rec}).TakeTraffic()
}
