package etcdcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
)

// scanTimeout is for a pass over the whole of the largest database.
const scanTimeout = 10 * time.Minute

// Compact drops the history before a revision, and returns once each of the members has done so.
func (c Cluster) Compact(ctx context.Context, members State, revision int64) error {
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	for _, m := range members {
		// The first request does the work. A later one is refused only after it, on that member, is done.
		if err := c.Call(m.Member, func(conn *grpc.ClientConn) error {
			_, err := pb.NewKVClient(conn).Compact(ctx, &pb.CompactionRequest{Revision: revision, Physical: true})
			if errors.Is(rpctypes.Error(err), rpctypes.ErrCompacted) {
				return nil
			}
			return err
		}); err != nil {
			return fmt.Errorf("compact %s: %s", m.Name, explain(err))
		}
	}
	return nil
}

// Hashes returns, by name, each member's hash of the same stretch of history.
func (c Cluster) Hashes(ctx context.Context, members State) (map[string]uint32, error) {
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	revision := members[0].Revision
	for _, m := range members {
		revision = min(revision, m.Revision)
	}
	answers := make([]*pb.HashKVResponse, len(members))
	var asked errgroup.Group
	for i, m := range members {
		asked.Go(func() error {
			return c.Call(m.Member, func(conn *grpc.ClientConn) (err error) {
				if answers[i], err = pb.NewMaintenanceClient(conn).HashKV(ctx, &pb.HashKVRequest{Revision: revision}); err != nil {
					return fmt.Errorf("hash the data of %s: %s", m.Name, explain(err))
				}
				return nil
			})
		})
	}
	if err := asked.Wait(); err != nil {
		return nil, err
	}
	hashes := map[string]uint32{}
	for i, answer := range answers {
		if answer.CompactRevision != answers[0].CompactRevision {
			return nil, errors.New("a compaction came between the members' hashes")
		}
		hashes[members[i].Name] = answer.Hash
	}
	return hashes, nil
}

// snapshotWindow is how much of a snapshot may wait in memory. gRPC would let that grow to 16 MiB for each.
const snapshotWindow = 2 << 20

// Snapshot writes m's database, followed by its checksum. It needs no quorum. It takes as long as
// to does, and ends by the connection's keepalive if the member freezes.
func (c Cluster) Snapshot(ctx context.Context, m Member, to io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return c.Call(m, func(conn *grpc.ClientConn) error {
		stream, err := pb.NewMaintenanceClient(conn).Snapshot(ctx, &pb.SnapshotRequest{})
		for err == nil {
			var part *pb.SnapshotResponse
			if part, err = stream.Recv(); err == nil {
				_, err = to.Write(part.Blob)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return fmt.Errorf("copy the data of %s: %s", m.Name, explain(err))
	}, grpc.WithStaticStreamWindowSize(snapshotWindow), grpc.WithStaticConnWindowSize(snapshotWindow), grpc.WithReadBufferSize(snapshotWindow/8))
}
