package reconcile

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/etcd/rollout"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

func TestProcesses(t *testing.T) {
	crash := func(m *observed.Member) { m.Ready, m.Running, m.HasCrashed = false, false, true }
	cutOff := func(task *shardTask, after time.Duration) {
		task.record.Trust = record.Trust{Rotations: []record.Rotation{{Authority: "etcd-signer", CutOff: created.Add(after)}}}
	}
	order := func(task *shardTask, m *observed.Member, age time.Duration) {
		m.Ready, m.Running, m.Ephemeral = false, false, true
		task.built.Rebuild.Order = record.Order{Founder: m.Name, Incarnation: record.Incarnation{Since: time.Now().Add(-age)}}
	}
	const noClass = "its class does not exist"
	for name, c := range map[string]struct {
		replicas int32
		// change is given the last member, which want describes.
		change func(*shardTask, *observed.Member)
		want   rollout.Process
	}{
		"settled":             {3, func(*shardTask, *observed.Member) {}, rollout.Process{}},
		"a volume to replace": {3, func(_ *shardTask, m *observed.Member) { m.MustReplace = true }, rollout.Process{Replace: true, Blocked: noClass}},
		"a volume that was never made": {3, func(_ *shardTask, m *observed.Member) { m.MustReplace, m.Unbound = true, true },
			rollout.Process{Replace: true, Blank: true}},
		"a crash":                     {3, func(_ *shardTask, m *observed.Member) { crash(m) }, rollout.Process{Unready: true, Idle: true}},
		"a crash on a deleted volume": {3, func(_ *shardTask, m *observed.Member) { crash(m); m.Doomed = true }, rollout.Process{Unready: true}},
		"OnDelete":                    {3, func(s *shardTask, _ *observed.Member) { s.shard.Partition = 3 }, rollout.Process{Held: true}},
		"a crash in memory under OnDelete": {3, func(s *shardTask, m *observed.Member) { crash(m); s.shard.Partition, m.Ephemeral = 3, true },
			rollout.Process{Unready: true}},
		"the founder of a rebuild in memory": {3, func(s *shardTask, m *observed.Member) { order(s, m, time.Second) }, rollout.Process{Unready: true}},
		"a founder that does not start":      {3, func(s *shardTask, m *observed.Member) { order(s, m, time.Hour) }, rollout.Process{Unready: true, Idle: true}},
		"cut off":                            {3, func(s *shardTask, _ *observed.Member) { cutOff(s, time.Millisecond) }, rollout.Process{CutOff: true}},
		"cut off in memory":                  {3, func(s *shardTask, m *observed.Member) { cutOff(s, time.Millisecond); m.Ephemeral = true }, rollout.Process{}},
		"made after the cut":                 {3, func(s *shardTask, _ *observed.Member) { cutOff(s, -time.Millisecond) }, rollout.Process{}},
		"it could not be made again":         {3, func(_ *shardTask, m *observed.Member) { crash(m); m.Pinned = true }, rollout.Process{Unready: true, Held: true}},
		"a single member about to grow":      {1, func(s *shardTask, _ *observed.Member) { s.desired.Replicas = 3 }, rollout.Process{Held: true}},
		"a single member that must move": {1, func(_ *shardTask, m *observed.Member) { m.MustReplace = true },
			rollout.Process{Replace: true, Held: true, Blocked: noClass}},
	} {
		task, members := settled(t, c.replicas)
		members.NoNewVolumes = noClass
		last := &members.List[c.replicas-1]
		c.change(&task, last)
		c.want.Name, c.want.Instance, c.want.Quota = last.Name, last.Instance, task.built.QuotaBytes
		NewWithT(t).Expect(task.processes(members)[c.replicas-1]).To(Equal(c.want), name)
	}
}
