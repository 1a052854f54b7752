package router

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// A lease is asked for without a key, so its shard is not known until a write uses it. Its ID therefore
// says when it ends, in Unix milliseconds above this many random bits, and any router can grant it
// anywhere. Two that get the same ID end together, so they may as well be one.
const leaseRandomBits = 19

// maxLeaseSeconds is etcd's limit, which also keeps an ID positive.
const maxLeaseSeconds = 9_000_000_000

type leaseService struct{ pb.UnimplementedLeaseServer }

func (leaseService) LeaseGrant(_ context.Context, request *pb.LeaseGrantRequest) (*pb.LeaseGrantResponse, error) {
	if request.TTL > maxLeaseSeconds {
		return nil, rpctypes.ErrGRPCLeaseTTLTooLarge
	}
	end := time.Now().UnixMilli() + 1000*max(request.TTL, 0)
	id := end<<leaseRandomBits | rand.Int64N(1<<leaseRandomBits)
	return &pb.LeaseGrantResponse{Header: &pb.ResponseHeader{}, ID: id, TTL: request.TTL}, nil
}

// grant makes a lease exist at this shard, for the time that it has left. Where that is in doubt, the write's next attempt tells.
func (l *link) grant(ctx context.Context, id int64) error {
	ctx, cancel := context.WithTimeout(ctx, dropTimeout)
	defer cancel()
	left := id>>leaseRandomBits - time.Now().UnixMilli()
	_, err := pb.NewLeaseClient(l.conn).LeaseGrant(ctx, &pb.LeaseGrantRequest{ID: id, TTL: max(1, (left+999)/1000)})
	if broken(lostIfLate(err)) || errors.Is(err, rpctypes.ErrGRPCLeaseExist) {
		return nil
	}
	return err
}
