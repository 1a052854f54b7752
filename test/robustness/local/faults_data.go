package local

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/test/robustness"
)

// Replaced is evidence that a member votes under a new ID in the same cluster.
func (s Shard) Replaced(ordinal int) robustness.Evidence {
	return func(ctx context.Context) error {
		was, now := s.State[ordinal], s.Cluster.Observe(ctx)[ordinal]
		switch {
		case !now.Healthy:
			return fmt.Errorf("%s %s", now.Name, now.Problem)
		case now.ClusterID != was.ClusterID:
			return fmt.Errorf("%s is in another cluster", now.Name)
		case now.ID == was.ID:
			return fmt.Errorf("%s has not been replaced", now.Name)
		}
		return nil
	}
}

// replacedAndKept also wants the damaged data set aside.
func (s Shard) replacedAndKept(ordinal int) robustness.Evidence {
	return func(ctx context.Context) error {
		return errors.Join(s.Replaced(ordinal)(ctx), hasSetAside(s.Members[ordinal]))
	}
}

// serves is the evidence for a shard whose majority was seen to die without its data. Whether it
// came back as a new incarnation is for the checker to say.
func (s Shard) serves(ctx context.Context) error {
	if state := s.Cluster.Observe(ctx); !state.Available() {
		return errors.New(state.Problems())
	}
	return nil
}

func wipeMember(ctx context.Context, s Shard, ordinal int) (robustness.Evidence, error) {
	return s.Replaced(ordinal), Wipe(ctx, s.Members[ordinal])
}

func wipeAll(ctx context.Context, s Shard, _ int) (robustness.Evidence, error) {
	s.mayStall()
	return s.serves, Wipe(ctx, s.Members...)
}

func wipeMajority(ctx context.Context, s Shard, survivor int) (robustness.Evidence, error) {
	s.mayStall()
	return s.serves, Wipe(ctx, slices.Delete(slices.Clone(s.Members), survivor, survivor+1)...)
}

func (p Plane) loseQuorum(ctx context.Context, s Shard, survivor int) (robustness.Evidence, error) {
	evidence, err := wipeMajority(ctx, s, survivor)
	if err != nil {
		return nil, err
	}
	if err := p.awaitDegraded(ctx, regexp.MustCompile(`^QuorumLost: `), naming(s.Members[survivor]), regexp.MustCompile(`revision \d+`)); err != nil {
		return nil, err
	}
	_, err = p.Run(ctx, "recover", "--shard", s.Name)
	return evidence, err
}

func corruptDatabase(ctx context.Context, s Shard, ordinal int) (robustness.Evidence, error) {
	return s.replacedAndKept(ordinal), Crash(ctx, breakDatabase, s.Members[ordinal])
}

func corruptLog(ctx context.Context, s Shard, ordinal int) (robustness.Evidence, error) {
	return s.replacedAndKept(ordinal), s.alterCanary(ctx, ordinal, logFiles)
}

func alterValue(ctx context.Context, s Shard, ordinal int) (robustness.Evidence, error) {
	s.mayStall()
	return s.replacedAndKept(ordinal), s.alterCanary(ctx, ordinal, database)
}

func (s Shard) alterCanary(ctx context.Context, ordinal int, files string) error {
	canary, err := s.plant(ctx, s.Members[ordinal])
	if err != nil {
		return err
	}
	return Crash(ctx, func(dataDir string) error { return alter(filepath.Join(dataDir, files), canary) }, s.Members[ordinal])
}

func raiseCorrupt(ctx context.Context, s Shard, ordinal int) (robustness.Evidence, error) {
	s.mayStall()
	alarm := &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_CORRUPT, MemberID: s.State[ordinal].ID}
	return s.replacedAndKept(ordinal), s.Cluster.Call(s.Cluster.Members[s.Leader()], func(conn *grpc.ClientConn) error {
		_, err := pb.NewMaintenanceClient(conn).Alarm(ctx, alarm)
		return err
	})
}

func fillHistory(ctx context.Context, s Shard, _ int) (robustness.Evidence, error) {
	s.mayStall()
	return s.TakesWrites, s.Fill(ctx)
}

// TakesWrites returns nil if no member has a NOSPACE alarm and a write succeeds.
func (s Shard) TakesWrites(ctx context.Context) error {
	if s.Cluster.Observe(ctx).NoSpace() {
		return errors.New("the NOSPACE alarm stands")
	}
	return s.Put(ctx, "filler", nil)
}
