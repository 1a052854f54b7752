package fence

import (
	"context"
	"log/slog"
	"time"

	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

// A move leaves its note seconds before its first pause, so the slow poll is soon enough.
const idleLook, moveLook = 2 * time.Second, 400 * time.Millisecond

// Watchdog lifts a fence whose ticket has expired. One runs beside every member, so that the deadline
// needs neither the mover, nor the operator, nor the management cluster's API. Outside a move it only reads.
type Watchdog struct {
	// Own connects to the member.
	Own func() (*grpc.ClientConn, error)
	// Default returns a generation of the default shard.
	Default func(generation int) (etcdcluster.Cluster, error)
	Log     *slog.Logger
}

// Run watches until ctx ends.
func (w Watchdog) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		conn, err := w.Own()
		if err != nil {
			return // others report a member that does not run
		}
		defer func() { _ = conn.Close() }()
		for {
			n, err := readNote(ctx, conn)
			if err != nil {
				return
			}
			pause := idleLook
			if n.Arbiter != 0 {
				if pause, err = moveLook, w.check(ctx, Fence{conn, n.Layout}, n.Arbiter); err != nil && ctx.Err() == nil {
					w.Log.Warn("cannot tell whether the fence must stand", "cause", err)
				}
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
		}
	}, time.Second)
}

func (w Watchdog) check(ctx context.Context, f Fence, arbiter int) error {
	if status, err := f.status(ctx); err != nil || !status.Enabled {
		return err
	}
	cluster, err := w.Default(arbiter)
	if err != nil {
		return err
	}
	conn, err := cluster.Reach(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	ballot := Ballot{conn, f.Layout}
	// Lift looks again, but its token costs etcd a password hash, which would lengthen every pause.
	if state, err := ballot.Read(ctx); err != nil || state.Holds() {
		return err
	}
	lifted, err := f.Lift(ctx, ballot)
	if lifted {
		w.Log.Warn("lifted the fence of a move that did not commit in time", "layout", f.Layout)
	}
	return err
}
