package copier

import (
	"context"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/keyspace"
)

// erasePage keeps each deletion short, because etcd applies nothing else meanwhile.
const erasePage = 500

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
	got, err := kv.Range(ctx, &pb.RangeRequest{Key: []byte(rest.Start), RangeEnd: []byte(rest.End), Limit: erasePage, KeysOnly: true})
	if err != nil || len(got.Kvs) == 0 {
		return false, err
	}
	rest.Start = string(got.Kvs[len(got.Kvs)-1].Key) + "\x00"
	_, err = kv.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: got.Kvs[0].Key, RangeEnd: []byte(rest.Start)})
	return got.More, err
}
