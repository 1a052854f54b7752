package supervisor

import (
	"context"
	"log/slog"
	"os/exec"

	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/proc"
	"github.com/shardplane/shardplane/internal/move/mover"
	"github.com/shardplane/shardplane/internal/plane/record"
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
	if p.Record.Move.NeedsMover() {
		err = mover.Run(ctx, mover.Job{
			Record: p.Record, Reread: func(context.Context) (*record.Record, error) { return dir.Record() }, Cluster: p.Cluster,
			Dir: dir.Seeds(p.Record.MoveSeed().ID), BytesPerSecond: p.MoveRate(), Log: log,
		})
	}
	if err != nil && ctx.Err() == nil {
		return err
	}
	<-ctx.Done()
	return nil
}
