package local

import (
	"context"

	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/move"
	"github.com/shardplane/shardplane/internal/plane/manifest"
)

// Plan measures the move that a spec would cause. It changes nothing.
func (p *Plane) Plan(ctx context.Context, file *manifest.File) (move.Forecast, error) {
	if !p.running() {
		return move.Forecast{}, layout.ErrStopped
	}
	stored, err := p.layout.Dir.Spec()
	if err != nil {
		return move.Forecast{}, err
	}
	stored.Status.Version = p.layout.Record.Version
	return move.Foresee(ctx, file, stored, p.layout.Record, p.layout.Cluster, move.Processes)
}
