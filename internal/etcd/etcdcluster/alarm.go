package etcdcluster

import (
	"context"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/prototext"
)

// Alarm is one member's reason for the whole cluster to refuse writes.
type Alarm struct {
	Kind pb.AlarmType
	// Member is zero in a CORRUPT alarm that has no majority to tell the odd member by.
	Member uint64
}

// alarmsIn reads the text that a status has for each alarm. Listing them properly would go through
// the log, as a write.
func alarmsIn(status *pb.StatusResponse) (alarms []Alarm) {
	for _, text := range status.Errors {
		var alarm pb.AlarmMember
		if prototext.Unmarshal([]byte(text), &alarm) == nil && alarm.Alarm != pb.AlarmType_NONE {
			alarms = append(alarms, Alarm{Kind: alarm.Alarm, Member: alarm.MemberID})
		}
	}
	return alarms
}

// Alarms returns those of one kind that any member knows of.
func (s State) Alarms(kind pb.AlarmType) (alarms []Alarm) {
	for _, m := range s {
		for _, alarm := range m.Alarms {
			if alarm.Kind == kind && !slices.Contains(alarms, alarm) {
				alarms = append(alarms, alarm)
			}
		}
	}
	return alarms
}

// NoSpace reports whether the cluster refuses writes because a member reached its quota.
func (s State) NoSpace() bool { return len(s.Alarms(pb.AlarmType_NOSPACE)) > 0 }

// Disarm lifts alarms.
func (c Cluster) Disarm(ctx context.Context, via Member, alarms []Alarm) error {
	ctx, cancel := context.WithTimeout(ctx, 3*observeTimeout)
	defer cancel()
	return c.Call(via, func(conn *grpc.ClientConn) error {
		for _, alarm := range alarms {
			request := &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, Alarm: alarm.Kind, MemberID: alarm.Member}
			if _, err := pb.NewMaintenanceClient(conn).Alarm(ctx, request); err != nil {
				return fmt.Errorf("disarm %s: %s", alarm.Kind, Explain(err))
			}
		}
		return nil
	})
}
