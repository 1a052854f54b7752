package member

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"google.golang.org/protobuf/proto"

	"github.com/shardplane/shardplane/internal/etcd/dbfile"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

const admissionTime = 15 * time.Second

// wasRemoved reports whether the data is that of a member which its cluster has since removed, as
// after a shrink or for being damaged. etcd would stop on it at every start. In any doubt the answer
// is no, which leaves the data alone.
func (m Member) wasRemoved(ctx context.Context, log string, expected bool) bool {
	own, unreadable := readMetadata(log)
	others := m.glance(ctx).Quorate()
	// A new pod may have to wait for NetworkPolicies to admit it, which is worth it only when the record expects a yes.
	for began := time.Now(); expected && len(others) == 0 && time.Since(began) < admissionTime && ctx.Err() == nil; others = m.glance(ctx).Quorate() {
		time.Sleep(admissionTime / 50)
	}
	return slices.ContainsFunc(others, func(other etcdcluster.MemberState) bool {
		i := slices.IndexFunc(other.Listed, func(s etcdcluster.Seat) bool { return s.PeerURL == m.self().PeerURL })
		if unreadable != nil {
			return i < 0 || other.Listed[i].Learner
		}
		return other.ClusterID == own.GetClusterID() && (i < 0 || other.Listed[i].ID != own.GetNodeID())
	})
}

// glance is an observation of the other members that is too short to hold up a start.
func (m Member) glance(ctx context.Context) etcdcluster.State {
	others, err := m.others()
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return others.Observe(ctx)
}

// readMetadata returns the IDs with which every segment of a log begins, after its checksum.
func readMetadata(segment string) (_ *pb.Metadata, err error) {
	defer dbfile.Survive(&err)()
	file, err := os.Open(segment)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	decoder := wal.NewDecoder(fileutil.NewFileReader(file))
	var checksum, second walpb.Record
	if err := decoder.Decode(&checksum); err != nil {
		return nil, err
	}
	decoder.UpdateCRC(checksum.GetCrc())
	if err := decoder.Decode(&second); err != nil {
		return nil, err
	}
	if second.GetType() != wal.MetadataType {
		return nil, fmt.Errorf("%s does not begin with its metadata", segment)
	}
	var metadata pb.Metadata
	return &metadata, proto.Unmarshal(second.GetData(), &metadata)
}
