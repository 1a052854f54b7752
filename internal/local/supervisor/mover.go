package supervisor

import (
	"context"
	"errors"
	"log/slog"
	"os/exec"
	"path/filepath"
	"slices"

	"google.golang.org/grpc"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/proc"
	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/internal/move/mover"
	"github.com/shardplane/shardplane/support/shard"
)

// moverRole runs the mover.
type moverRole struct{}

func (moverRole) wanted(want *desired) bool { return want.Record.Move.NeedsMover() }

func (moverRole) prepare(_ context.Context, want *desired) (*exec.Cmd, error) {
	return proc.Self(MoverCommand, string(want.Dir))
}

func (moverRole) settle(context.Context, *desired) error { return nil }

// RunMover carries out the move of the plane in dir, and then waits for ctx to end.
func RunMover(ctx context.Context, dir layout.Dir, log *slog.Logger) error {
	p, err := dir.Load()
	if err != nil {
		return err
	}
	if m := p.Record.Move; m.NeedsMover() {
		servers := apiServers{old: p, next: p.Other(), log: log}
		if m.Committed {
			servers.old, servers.next = servers.next, servers.old
		}
		err = mover.Run(ctx, mover.Job{Record: p.Record, Cluster: p.Cluster, Servers: servers, BytesPerSecond: p.MoveRate(), Log: log})
	}
	if err != nil && ctx.Err() == nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// apiServers are the two of a move.
type apiServers struct {
	old, next *layout.Plane
	log       *slog.Logger
}

func (a apiServers) Standby(ctx context.Context) ([]*rest.Config, error) {
	config, err := a.next.Dir.Admin()
	if err != nil {
		return nil, err
	}
	config.Host = a.next.URL(kubebin.APIServer)
	return []*rest.Config{config}, a.next.Probe(ctx, kubebin.APIServer)
}

func (a apiServers) Switch(ctx context.Context) error {
	if !a.next.Fronted() {
		return nil // the plane has started anew since the commit
	}
	dir := a.next.Dir
	was := dir.Route()
	if err := a.next.TakeTraffic(); err != nil {
		return err
	}
	if err := dir.AwaitFront(ctx); err != nil {
		return err
	}
	// It tells its clients to connect again, and answers what they have already asked.
	a.dismiss(a.old)
	if was.Layout == a.old.Record.Layout {
		mover.AwaitClosed(ctx, was.To)
	}
	return nil
}

func (a apiServers) Withdraw(context.Context) error {
	a.dismiss(a.next)
	return nil
}

// dismiss logs its order, because the supervisor sees only that the apiserver has ended.
func (a apiServers) dismiss(p *layout.Plane) {
	name := p.SlotOf(kubebin.APIServer)
	slot := p.Dir.Slot(name)
	if pid, _ := slot.Holder(); pid != 0 {
		a.log.Info("dismissing", "process", name, "pid", pid)
		slot.Dismiss()
	}
}

// watchFence runs the watchdog of the member that a configuration file is for, until ctx ends.
func watchFence(ctx context.Context, configFile, name string) {
	dir := layout.Dir(filepath.Dir(filepath.Dir(configFile)))
	cluster := func(is func(shard.Shard) bool) (etcdcluster.Cluster, error) {
		p, err := dir.Load()
		if err != nil {
			return etcdcluster.Cluster{}, err
		}
		running := p.Running()
		if i := slices.IndexFunc(running, is); i >= 0 {
			return p.Cluster(running[i])
		}
		return etcdcluster.Cluster{}, errors.New("the plane's record has no such shard")
	}
	fence.Watchdog{
		Own: func() (*grpc.ClientConn, error) {
			own, err := cluster(func(s shard.Shard) bool { return slices.Contains(s.MemberNames(), name) })
			if err != nil {
				return nil, err
			}
			return own.Connect(own.Member(name))
		},
		Default: func(generation int) (etcdcluster.Cluster, error) {
			return cluster(func(s shard.Shard) bool { return s.Name == shard.Default && s.Generation == generation })
		},
		Log: slog.Default(),
	}.Run(ctx)
}
