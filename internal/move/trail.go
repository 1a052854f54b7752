package move

import (
	"context"
	"errors"

	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/move/copier"
	"github.com/shardplane/shardplane/internal/plane"
)

// EndsTrail reports whether only the trail of past moves keeps the router in the path.
func EndsTrail(p *plane.Plane) bool {
	return p.Record.Moves.Trail && !p.Record.Moves.Router && !p.WantsRouter() && !Due(p)
}

// EndTrail readies every shard for apiservers that have no router. The caller then clears the record's Trail.
func EndTrail(ctx context.Context, p *plane.Plane, host Host) (err error) {
	s := &pass{Host: host, plane: p}
	for _, place := range p.Record.Now().Places {
		err = errors.Join(err, s.with(ctx, place, func(conn *grpc.ClientConn) error { return copier.Touch(ctx, conn) }))
	}
	return err
}
