package stats

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
)

// maxAnswer leaves room for a page from an etcd that takes larger values than the usual 1.5 MiB.
const maxAnswer = 256 << 20

// span is the keys from one up to, but without, another.
type span struct{ from, to string }

func below(folder string) span { return span{folder, clientv3.GetPrefixRangeEnd(folder)} }

// reader reads one member's own copy, which costs the others nothing.
type reader struct{ kv pb.KVClient }

func (r reader) get(ctx context.Context, s span, request *pb.RangeRequest) (*pb.RangeResponse, error) {
	request.Key, request.RangeEnd, request.Serializable = []byte(s.from), []byte(s.to), true
	return r.kv.Range(ctx, request, grpc.MaxCallRecvMsgSize(maxAnswer))
}

func (r reader) first(ctx context.Context, s span) (key string, exists bool, err error) {
	if s.from == s.to && s.to != "\x00" {
		return "", false, nil // etcd's access control refuses an empty span
	}
	got, err := r.get(ctx, s, &pb.RangeRequest{Limit: 1, KeysOnly: true})
	if err != nil || len(got.Kvs) == 0 {
		return "", false, err
	}
	return string(got.Kvs[0].Key), true, nil
}

// count is answered from etcd's index, with no read of the disk.
func (r reader) count(ctx context.Context, s span) (int64, error) {
	got, err := r.get(ctx, s, &pb.RangeRequest{CountOnly: true})
	return got.GetCount(), err
}
