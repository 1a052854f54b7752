package member

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane/record"
)

const (
	// membershipTimeout is short because raft drops a change in silence while another is under way.
	membershipTimeout = 5 * time.Second
	// headStart keeps the two that join a sole voter from changing the membership at once.
	headStart = 1500 * time.Millisecond
)

// join takes this member's old self out of the cluster and adds it as a learner. The old ID must
// go: under it, the member cast votes and acknowledged entries that it has now forgotten.
func (m Member) join(
	ctx context.Context, identity record.Identity, seated []etcdcluster.Member, inMemory bool,
) (peers []etcdcluster.Member, err error) {
	others, err := m.others()
	if err != nil {
		return nil, err
	}
	state := others.Observe(ctx)
	if !state.Available() {
		return nil, Hold(fmt.Errorf("%s can only join the others, which have no quorum: %s", m.Name, state.Problems()))
	}
	if err := identity.Check(state.Identity()); err != nil {
		return nil, fmt.Errorf("%s does not join shard %s: %w", m.Name, m.Shard, err)
	}
	if err := m.clearDataDir(); err != nil {
		return nil, err
	}
	// What stays costs only room, which must not keep a member from trying.
	warnOfPruning(m.Volume, pruneServed(ctx, m.Volume, listSetAside(m.Volume), others, inMemory))
	if err := errors.Join(os.Mkdir(m.DataDir(), 0o700), writeLabel(m.DataDir(), *state.Identity())); err != nil {
		return nil, err
	}
	earlier := state[:min(len(state), slices.IndexFunc(m.Peers, m.is))]
	if state.Voters() == 1 && slices.ContainsFunc(earlier, func(o etcdcluster.MemberState) bool { return !o.Answers }) {
		time.Sleep(headStart)
	}
	ctx, cancel := context.WithTimeout(ctx, membershipTimeout)
	defer cancel()
	err = others.Call(state.Healthy()[0].Member, func(conn *grpc.ClientConn) error {
		listed, err := m.addAsLearner(ctx, pb.NewClusterClient(conn), seated)
		// etcd refuses to join unless it is told the membership exactly.
		peers = slices.DeleteFunc(slices.Clone(m.Peers), func(p etcdcluster.Member) bool { return find(listed, p) == nil })
		return err
	})
	if err != nil {
		return nil, Hold(err) // etcd turns down changes of membership for some seconds after a member has connected
	}
	return peers, nil
}

// addAsLearner also gives a seat to any other member that lacks one. Two that join at once would
// otherwise each change the list that the other was told.
func (m Member) addAsLearner(ctx context.Context, api pb.ClusterClient, seated []etcdcluster.Member) ([]*pb.Member, error) {
	list, err := api.MemberList(ctx, &pb.MemberListRequest{Linearizable: true})
	if err != nil {
		return nil, fmt.Errorf("list members: %w", err)
	}
	listed := list.Members
	if old := find(listed, m.self()); old != nil {
		removed, err := api.MemberRemove(ctx, &pb.MemberRemoveRequest{ID: old.ID})
		if err != nil {
			return nil, fmt.Errorf("remove the former %s: %w", m.Name, err)
		}
		listed = removed.Members
	}
	for _, peer := range seated {
		if find(listed, peer) != nil {
			continue
		}
		added, err := api.MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: []string{peer.PeerURL}, IsLearner: true})
		if err != nil {
			return nil, fmt.Errorf("add %s as a learner: %w", peer.Name, err)
		}
		listed = added.Members
	}
	return listed, nil
}

func find(listed []*pb.Member, peer etcdcluster.Member) *pb.Member {
	for _, l := range listed {
		if slices.Contains(l.PeerURLs, peer.PeerURL) {
			return l
		}
	}
	return nil
}

func (m Member) others() (etcdcluster.Cluster, error) {
	tls, err := m.Client.ClientTLS()
	return etcdcluster.Cluster{Members: slices.DeleteFunc(slices.Clone(m.Peers), m.is), TLS: tls}, err
}

// ranBefore reports whether the other founders have a quorum and no longer await this one. It has
// then lost its volume, and would crash if it came back under its old ID. The shard holds no data
// yet, so a wrong "no" is safe, and the check is kept short.
func (m Member) ranBefore(ctx context.Context) bool {
	return slices.ContainsFunc(m.glance(ctx).Healthy(), func(o etcdcluster.MemberState) bool { return !slices.Contains(o.Awaited, m.Name) })
}

// Promote makes the named member a voter if it is a learner, and returns nil once it is one.
// etcd refuses until the learner has caught up, so callers try again. They do not call it while
// the record says that the shard shrinks.
func Promote(ctx context.Context, cluster etcdcluster.Cluster, name string) error {
	state := cluster.Observe(ctx)
	learner := state.Member(name)
	switch {
	case !learner.Answers:
		return fmt.Errorf("%s does not answer: %s", name, learner.Detail)
	case learner.Healthy:
		return nil
	case !learner.Learner || !state.Available():
		return fmt.Errorf("%s is not serving yet: %s", name, state.Problems())
	case state.Voters() == 1 && !slices.ContainsFunc(state, func(m etcdcluster.MemberState) bool { return m.Learner && m.Name != name }):
		// Two voters fail twice as often as one.
		return fmt.Errorf("%s gets its vote once the third member has joined", name)
	}
	ctx, cancel := context.WithTimeout(ctx, membershipTimeout)
	defer cancel()
	return cluster.Call(state.Healthy()[0].Member, func(conn *grpc.ClientConn) error {
		if _, err := pb.NewClusterClient(conn).MemberPromote(ctx, &pb.MemberPromoteRequest{ID: learner.ID}); err != nil {
			return fmt.Errorf("promote learner %s: %w", name, err)
		}
		return nil
	})
}
