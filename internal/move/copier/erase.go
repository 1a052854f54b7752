package copier

import (
	"context"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/router/trail"
)

// A deletion is short, because etcd applies nothing else meanwhile.
const keysPerDeletion = 512

// Erase deletes the ranges, and their trail, from a cluster that goes on serving other keys.
func Erase(ctx context.Context, conn *grpc.ClientConn, ranges keyspace.Ranges) error {
	for _, r := range ranges {
		for _, doomed := range []keyspace.Range{r, trail.NotesOf(r)} {
			if err := consume(ctx, conn, doomed, func([]*mvccpb.KeyValue) error { return nil }); err != nil {
				return fmt.Errorf("delete the keys from %q on: %w", doomed.Start, err)
			}
		}
	}
	return nil
}

// consume deletes a range in parts, each after use has had its keys.
func consume(ctx context.Context, conn *grpc.ClientConn, r keyspace.Range, use func([]*mvccpb.KeyValue) error) error {
	for keys := (&cursor{conn: conn, rest: r, keysOnly: true}); !keys.ended; {
		page, err := keys.next(ctx)
		if err != nil {
			return err
		}
		for part := range slices.Chunk(page, keysPerDeletion) {
			if err := use(part); err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(ctx, callTimeout)
			_, err := pb.NewKVClient(conn).DeleteRange(ctx, &pb.DeleteRangeRequest{Key: part[0].Key, RangeEnd: append(part[len(part)-1].Key, 0)})
			if cancel(); err != nil {
				return rpctypes.Error(err)
			}
		}
	}
	return nil
}
