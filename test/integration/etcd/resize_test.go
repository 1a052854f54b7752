package etcd

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/etcd/rollout"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

// leaving is a runtime in which all members but the first leave.
type leaving struct {
	rollout.Runtime
	s *testshard.Shard
}

func (l leaving) Processes(context.Context) (all []rollout.Process, _ error) {
	for i, m := range l.s.Members {
		all = append(all, rollout.Process{Name: m.Name, Leaving: i > 0})
	}
	return all, nil
}

func TestShardGrowsShrinksAndGrowsOnItsOldVolumes(t *testing.T) {
	t.Parallel()
	g, s, ctx := NewWithT(t), testshard.Formed(t, 3, v1alpha1.PersistentVolume), t.Context()
	g.Expect(put(t, s, 0, "kept")).To(Succeed())
	before := s.AwaitAllHealthy()

	s.Record().ShrinkingSince = time.Now()
	g.Eventually(func() (rollout.Action, error) {
		step, err := rollout.Advance(ctx, s.Cluster, leaving{s: s})
		if step.Action == rollout.Remove && err == nil {
			g.Expect(s.Cluster.Observe(ctx).Member(step.Process.Name).Answers).To(BeFalse(), "it panics if it learns of its removal in mid-call")
		}
		return step.Action, err
	}, testshard.Patience, 200*time.Millisecond).Should(Equal(rollout.Done))
	s.Stop(1)
	s.Stop(2)
	g.Expect(s.Await(etcdcluster.State.Available)[0].Listed).To(HaveLen(1))
	g.Eventually(func() error { _, err := s.Prepare(1); return err }, testshard.Patience).Should(MatchError(ContainSubstring("is leaving")))

	s.Record().ShrinkingSince = time.Time{}
	g.Expect(s.Start(1)).To(Equal(member.Join))
	g.Expect(filepath.Glob(s.Members[1].DataDir()+".set-aside-*")).To(HaveLen(1), "a removed member's data is of no use, but is not thrown away")
	s.Await(func(state etcdcluster.State) bool { return state[1].Learner })
	g.Expect(member.Promote(ctx, s.Cluster, s.Members[1].Name)).To(MatchError(ContainSubstring("once the third member has joined")))
	g.Expect(put(t, s, 0, "meanwhile")).To(Succeed())

	g.Expect(s.Start(2)).To(Equal(member.Join))
	promote(t, s, 1)
	promote(t, s, 2)
	after := s.AwaitAllHealthy()
	g.Expect(after[0].ID).To(Equal(before[0].ID))
	g.Expect(after[2].ID).NotTo(Equal(before[2].ID))
	g.Expect(count(t, s, 2, "kept", "n")).To(BeEquivalentTo(2))
}

func TestSingleFounderLeavesTheOtherSeatsOut(t *testing.T) {
	t.Parallel()
	g, s := NewWithT(t), testshard.New(t, "127.0.0.1", 3, v1alpha1.PersistentVolume)
	s.Record().Replicas = 1
	g.Expect(s.Start(0)).To(Equal(member.Found))
	g.Expect(s.Await(etcdcluster.State.Available)[0].Listed).To(HaveLen(1))
	g.Expect(s.Prepare(1)).Error().To(HaveOccurred())
}
