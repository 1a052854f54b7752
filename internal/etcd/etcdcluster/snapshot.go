package etcdcluster

import (
	"context"
	"errors"
	"fmt"
	"io"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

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
		return fmt.Errorf("copy the data of %s: %s", m.Name, Explain(err))
	}, grpc.WithStaticStreamWindowSize(snapshotWindow), grpc.WithStaticConnWindowSize(snapshotWindow), grpc.WithReadBufferSize(snapshotWindow/8))
}
