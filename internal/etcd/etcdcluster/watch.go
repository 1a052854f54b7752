package etcdcluster

import (
	"context"
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

// maxFragmentBytes is well above the size at which etcd cuts an answer.
const maxFragmentBytes = 32 << 20

// WatchAll hands use the changes of every key from a revision on, until either fails. Each revision then arrives as an
// event, so one ordered stream proves that nothing before it is missing. through is the last that has arrived whole.
func WatchAll(ctx context.Context, conn *grpc.ClientConn, from int64, use func(events []*mvccpb.Event, through int64) error) error {
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	stream, err := pb.NewWatchClient(conn).Watch(ctx, grpc.MaxCallRecvMsgSize(maxFragmentBytes))
	if err == nil {
		err = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{
			Key: []byte(keyspace.Edge), RangeEnd: []byte(keyspace.Edge), StartRevision: from, Fragment: true,
		}}})
	}
	for err == nil {
		var answer *pb.WatchResponse
		switch answer, err = stream.Recv(); {
		case err != nil:
		case answer.CompactRevision != 0:
			err = rpctypes.ErrCompacted
		case answer.Canceled:
			err = errors.New(answer.CancelReason)
		case len(answer.Events) > 0:
			through := answer.Events[len(answer.Events)-1].Kv.ModRevision
			if answer.Fragment {
				through--
			}
			err = use(answer.Events, through)
		}
	}
	return rpctypes.Error(err)
}
