package move

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func TestDecide(t *testing.T) {
	const preparing, copying, switching = v1alpha1.MovePreparing, v1alpha1.MoveCopying, v1alpha1.MoveSwitching
	now := time.Now()
	heard := fence.Progress{At: now}
	committed := &fence.Verdict{Committed: true, FencedAt: now}
	for name, c := range map[string]struct {
		phase v1alpha1.MovePhase
		age   time.Duration
		observation
		want    v1alpha1.MovePhase
		abandon bool
	}{
		"founding":                        {phase: preparing, observation: observation{unformed: "x"}, want: preparing},
		"founded":                         {phase: preparing, want: copying},
		"never founded":                   {phase: preparing, age: time.Hour, observation: observation{unformed: "x"}, want: v1alpha1.MoveRetiring},
		"reverted before any mover":       {phase: preparing, observation: observation{withdrawn: "x"}, want: v1alpha1.MoveRetiring},
		"a mover that has yet to speak":   {phase: copying, age: time.Minute, want: copying},
		"a long copy":                     {phase: copying, age: 9 * time.Hour, observation: observation{ballot: fence.State{Progress: heard}}, want: copying},
		"a silent mover":                  {phase: copying, age: time.Hour, want: copying, abandon: true},
		"copied":                          {phase: copying, observation: observation{ballot: fence.State{Current: true}}, want: switching},
		"reverted under a mover":          {phase: switching, observation: observation{withdrawn: "x", ballot: fence.State{Current: true, Ticket: true}}, want: switching, abandon: true},
		"a copy that has grown old":       {phase: switching, want: switching, abandon: true},
		"apiservers that do not start":    {phase: switching, age: time.Hour, observation: observation{ballot: fence.State{Current: true}}, want: switching, abandon: true},
		"given up":                        {phase: switching, observation: observation{ballot: fence.State{Verdict: &fence.Verdict{Reason: "x"}}}, want: v1alpha1.MoveGivingUp},
		"the mover is switching":          {phase: switching, age: time.Hour, observation: observation{withdrawn: "x", ballot: fence.State{Verdict: committed}}, want: switching},
		"reverted too late":               {phase: switching, observation: observation{withdrawn: "x", ballot: fence.State{Verdict: committed, Progress: fence.Progress{Pause: 1}}}, want: v1alpha1.MoveFinishing},
		"the mover died after committing": {phase: switching, observation: observation{ballot: fence.State{Verdict: &fence.Verdict{Committed: true, FencedAt: now.Add(-time.Minute)}}}, want: v1alpha1.MoveFinishing},
	} {
		c.now, c.move = now, &record.Move{Phase: c.phase, Since: now.Add(-c.age)}
		g, d := NewWithT(t), decide(c.observation)
		g.Expect(d.phase).To(Equal(c.want), name)
		g.Expect(d.abandon).To(Equal(c.abandon), name)
		g.Expect(d.failure != "").To(Equal(c.abandon || c.want == v1alpha1.MoveRetiring || c.want == v1alpha1.MoveGivingUp), name)
	}
}

func TestAFailedMoveIsTriedAgainEverLater(t *testing.T) {
	g, now := NewWithT(t), time.Now().Truncate(time.Second)
	p := testshard.Plane(t, "{}")
	p.DesiredSpec = &testshard.Spec(t, `etcd: {managed: {shards: [{name: a, replicas: 1, resources: [{resource: events}]}]}}`).Spec
	var waits []time.Duration
	for range 5 {
		p.Record.BeginMove(p.DesiredSpec, now)
		p.Record.Move.SpecGeneration, p.Record.Move.Failure = 7, "it rained"
		end(p.Record, nil, now)
		waits = append(waits, retryAt(p.Record.Moves, 7).Sub(now))
	}
	g.Expect(waits).To(Equal([]time.Duration{time.Minute, 4 * time.Minute, 16 * time.Minute, time.Hour, time.Hour}))
	g.Expect(Status(p, 7, Report{})).To(And(HaveField("Phase", v1alpha1.MoveBlocked), HaveField("Message", ContainSubstring("because it rained"))))
	g.Expect(Status(p, 8, Report{}).Phase).To(Equal(v1alpha1.MoveWaiting), "an edit is tried at once")
	g.Expect(Status(p, 8, Report{Subject: Subject{p.Record.Stage(), 7}, Blocked: "no room"}).Phase).To(Equal(v1alpha1.MoveWaiting), "that was said of another spec")
	p.DesiredSpec = p.Spec
	g.Expect(Status(p, 8, Report{})).To(And(HaveField("Phase", v1alpha1.MoveGivenUp), HaveField("Message", "it rained")))
}
