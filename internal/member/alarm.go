package member

import (
	"context"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcdcluster"
)

// LiftSpaceAlarm lets a shard take writes again once the named member runs with a quota that the
// database fits. etcd keeps a NOSPACE alarm whatever the quota. Those of the other members stay
// until each has its turn, and those of members that have left go now.
func LiftSpaceAlarm(ctx context.Context, cluster etcdcluster.Cluster, name string, quota int64) error {
	state := cluster.Observe(ctx)
	self := state.Member(name)
	if !self.Healthy || !self.NoSpace || !state.Fits(quota) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, membershipTimeout)
	defer cancel()
	err := cluster.Call(self.Member, func(conn *grpc.ClientConn) error {
		api := pb.NewMaintenanceClient(conn)
		raised, err := api.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_GET, Alarm: pb.AlarmType_NOSPACE})
		for _, alarm := range raised.GetAlarms() {
			listed := slices.ContainsFunc(self.Listed, func(s etcdcluster.Seat) bool { return s.ID == alarm.MemberID })
			if err == nil && (alarm.MemberID == self.ID || !listed) {
				_, err = api.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, Alarm: pb.AlarmType_NOSPACE, MemberID: alarm.MemberID})
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("lift the NOSPACE alarm of %s: %w", name, err)
	}
	return nil
}
