package etcdcluster

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
)

// observeTimeout is how long a member has to answer before it counts as down.
const observeTimeout = 3 * time.Second

// Observe asks every member at once, and returns within a few seconds whatever their state.
func (c Cluster) Observe(ctx context.Context) State {
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	state := c.Absent()
	var asked sync.WaitGroup
	for i, m := range c.Members {
		asked.Go(func() {
			if err := c.Call(m, func(conn *grpc.ClientConn) error { return state[i].ask(ctx, conn) }); err != nil {
				state[i].Detail = Explain(err)
			}
		})
	}
	asked.Wait()
	return state
}

// Absent is the state of members that are known not to run.
func (c Cluster) Absent() State {
	state := make(State, len(c.Members))
	for i, m := range c.Members {
		state[i] = MemberState{Member: m, Problem: "does not answer"}
	}
	return state
}

func (m *MemberState) ask(ctx context.Context, conn *grpc.ClientConn) error {
	// One that cannot say, such as a learner, is asked on.
	if gone, _ := removed(ctx, conn); gone {
		m.Problem = "has been removed from the cluster"
		return nil
	}
	status, err := pb.NewMaintenanceClient(conn).Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return err
	}
	m.Answers, m.ID, m.ClusterID = true, status.Header.MemberId, status.Header.ClusterId
	m.Leader, m.Learner, m.Version = status.Leader == m.ID, status.IsLearner, status.Version
	m.Revision, m.AppliedIndex = status.Header.Revision, status.RaftAppliedIndex
	m.Term, m.Alarms = status.RaftTerm, alarmsIn(status)
	m.DBSize, m.DBSizeInUse, m.Quota = status.DbSize, status.DbSizeInUse, status.DbSizeQuota
	if m.Learner {
		m.Problem = "is catching up as a learner"
		return nil
	}

	// A linearizable read succeeds only on a member that has a quorum and has applied all it committed.
	m.Problem = "has no quorum"
	if status.Leader == 0 {
		return nil
	}
	m.Identity, err = ReadIdentity(ctx, conn)
	if errors.Is(rpctypes.Error(err), rpctypes.ErrLeaderChanged) {
		m.Identity, err = ReadIdentity(ctx, conn) // an election ends the reads under way, and proves a quorum
	}
	if err != nil {
		return err
	}
	if m.LacksCompactionKey, err = lacksCompactionKey(ctx, conn); err != nil {
		return err
	}
	list, err := pb.NewClusterClient(conn).MemberList(ctx, &pb.MemberListRequest{})
	if err != nil {
		return err
	}
	for _, listed := range list.Members {
		m.Listed = append(m.Listed, Seat{ID: listed.ID, PeerURL: strings.Join(listed.PeerURLs, ","), Learner: listed.IsLearner})
		if listed.IsLearner {
			continue
		}
		if m.Voters++; len(listed.ClientURLs) == 0 {
			m.Awaited = append(m.Awaited, listed.Name)
		}
	}
	m.Quorate, m.Healthy, m.Problem = true, true, ""
	if len(State{*m}.Alarms(pb.AlarmType_CORRUPT)) > 0 {
		m.Healthy, m.Problem = false, "reports a CORRUPT alarm"
	}
	return nil
}
