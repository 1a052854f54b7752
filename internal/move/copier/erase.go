package copier

import (
	"context"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

// A deletion is short, because etcd applies nothing else meanwhile. A range read is long, because etcd
// counts all that is left each time.
const keysPerDeletion, keysPerLook = 500, 10_000

// Erase deletes the ranges from a cluster that goes on serving other keys.
func Erase(ctx context.Context, conn *grpc.ClientConn, ranges keyspace.Ranges) error {
	for _, r := range ranges {
		for more := true; more; {
			var err error
			if more, err = eraseFirst(ctx, pb.NewKVClient(conn), &r); err != nil {
				return fmt.Errorf("delete the keys from %q on: %w", r.Start, rpctypes.Error(err))
			}
		}
	}
	return nil
}

func eraseFirst(ctx context.Context, kv pb.KVClient, rest *keyspace.Range) (more bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request := &pb.RangeRequest{Key: []byte(rest.Start), RangeEnd: []byte(rest.End), Limit: keysPerLook, KeysOnly: true}
	got, err := kv.Range(ctx, request, grpc.MaxCallRecvMsgSize(maxPageBytes))
	if err != nil {
		return false, err
	}
	for keys := range slices.Chunk(got.Kvs, keysPerDeletion) {
		rest.Start = string(keys[len(keys)-1].Key) + "\x00"
		if _, err := kv.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: keys[0].Key, RangeEnd: []byte(rest.Start)}); err != nil {
			return false, err
		}
	}
	return got.More, nil
}
