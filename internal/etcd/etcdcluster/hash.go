package etcdcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
)

// maxScanBytes is the largest database that may be scanned while it takes writes. They wait for the
// whole scan, which may have to read all of it from the disk.
const maxScanBytes = 32 << 20

// Hashes returns, by name, each member's hash of the same stretch of history. For a large database
// that takes writes, the stretch ends at its last compaction.
func (c Cluster) Hashes(ctx context.Context, members State) (_ map[string]uint32, err error) {
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	revision := members.commonRevision()
	large := slices.ContainsFunc(members, func(m MemberState) bool { return m.DBSizeInUse > maxScanBytes })
	if large && len(members.Alarms(pb.AlarmType_CORRUPT)) == 0 {
		if revision, err = c.HashByCompaction(ctx, members); err != nil {
			return nil, err
		}
	}
	answers := make([]*pb.HashKVResponse, len(members))
	var asked errgroup.Group
	for i, m := range members {
		asked.Go(func() error {
			return c.Call(m.Member, func(conn *grpc.ClientConn) (err error) {
				if answers[i], err = pb.NewMaintenanceClient(conn).HashKV(ctx, &pb.HashKVRequest{Revision: revision}); err != nil {
					return fmt.Errorf("hash the data of %s: %s", m.Name, Explain(err))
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

// HashByCompaction compacts one more revision, and returns it. A compaction hashes all that it passes
// over, in batches between which writes go on, and each member keeps that hash until it restarts.
func (c Cluster) HashByCompaction(ctx context.Context, members State) (revision int64, err error) {
	compacted, err := c.compactedTo(ctx, members[0].Member)
	if err != nil {
		return 0, err
	}
	if compacted >= members.commonRevision() {
		return 0, errors.New("nothing has been written since the last compaction")
	}
	// A member keeps no hash of a compaction that begins before the last has ended.
	if err := c.Compact(ctx, members, compacted); err != nil {
		return 0, err
	}
	return compacted + 1, c.Compact(ctx, members, compacted+1)
}

// commonRevision is the newest that every member has.
func (s State) commonRevision() int64 {
	revision := s[0].Revision
	for _, m := range s {
		revision = min(revision, m.Revision)
	}
	return revision
}
