package defrag_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func TestNext(t *testing.T) {
	for _, c := range testshard.Cases(t, "testdata/next.txt") {
		t.Run(c.Name, func(t *testing.T) {
			room := map[string]int64{}
			for i, flags := range c.Flags {
				m := &c.State[i]
				m.DBSize, m.DBSizeInUse, room[m.Name] = 110<<20, 100<<20, 174<<20
				if strings.Contains(flags, "f") {
					m.DBSize = 1 << 30
				}
				if strings.Contains(flags, "r") {
					room[m.Name]--
				}
				if strings.Contains(flags, "o") {
					room[m.Name] = defrag.LogSegment - 1
				}
			}
			step, err := defrag.Decide(defrag.Shard{
				Thresholds: defrag.DefaultThresholds,
				Room:       func(_ context.Context, m etcdcluster.Member) (int64, error) { return room[m.Name], nil },
			}, t.Context(), c.State, nil)
			got := strings.TrimSpace(fmt.Sprintf("%s %s %s", step.Action, step.Member.Name, step.Successor.Name))
			NewWithT(t).Expect(got, err).To(Equal(c.Want), "%v", c.Flags)
		})
	}
}

func TestOnlyALongPauseInAShardOfThreeNeedsADrain(t *testing.T) {
	full := []etcdcluster.Alarm{{Kind: pb.AlarmType_NOSPACE}}
	for name, c := range map[string]struct {
		members     []string
		size, inUse int64
		alarms      []etcdcluster.Alarm
		want        bool
	}{
		"little data":           {members: []string{"L", "-", "-"}, size: 100 << 20, inUse: 20 << 20},
		"much data":             {members: []string{"L", "-", "-"}, size: 100 << 20, inUse: 40 << 20, want: true},
		"a large, empty file":   {members: []string{"L", "-", "-"}, size: 2 << 30, inUse: 1 << 20, want: true},
		"no other member":       {members: []string{"L"}, size: 2 << 30, inUse: 1 << 30},
		"writes fail meanwhile": {members: []string{"L", "-", "-"}, size: 2 << 30, inUse: 1 << 30, alarms: full},
	} {
		state := testshard.StateOf(c.members)
		for i := range state {
			state[i].DBSize, state[i].DBSizeInUse, state[i].Alarms = c.size, c.inUse, c.alarms
		}
		roomy := defrag.Shard{Room: func(context.Context, etcdcluster.Member) (int64, error) { return 1 << 40, nil }}
		NewWithT(t).Expect(defrag.Decide(roomy, t.Context(), state, nil)).
			To(And(HaveField("Action", defrag.Defragment), HaveField("Drain", c.want)), name)
	}
}

func TestDefaultThresholds(t *testing.T) {
	g := NewWithT(t)
	due := func(size, inUse int64) bool {
		return defrag.DefaultThresholds.Due(etcdcluster.MemberState{Answers: true, DBSize: size, DBSizeInUse: inUse})
	}
	g.Expect(due(100<<20, 55<<20)).To(BeTrue())
	g.Expect(due(100<<20, 55<<20+1)).To(BeFalse())
	g.Expect(due(100<<20-1, 0)).To(BeFalse())
}
