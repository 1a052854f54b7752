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
	const preparing, copying, switching, givingUp = v1alpha1.MovePreparing, v1alpha1.MoveCopying, v1alpha1.MoveSwitching, v1alpha1.MoveGivingUp
	now := time.Now()
	at := func(step fence.Step, since time.Duration) fence.State {
		return fence.State{Progress: fence.Progress{At: now, Step: step, Since: now.Add(-since)}}
	}
	committed := fence.State{Verdict: &fence.Verdict{Committed: true}}
	for name, c := range map[string]struct {
		phase v1alpha1.MovePhase
		age   time.Duration
		observation
		want               v1alpha1.MovePhase
		abandon, inherited bool
	}{
		"founding":                      {phase: preparing, observation: observation{awaited: "x"}, want: preparing},
		"founded":                       {phase: preparing, want: copying},
		"a long snapshot":               {phase: preparing, age: time.Hour, observation: observation{awaited: "x", ballot: at(fence.Seeding, time.Hour)}, want: preparing},
		"never founded":                 {phase: preparing, age: time.Hour, observation: observation{awaited: "x", ballot: at(fence.Founding, time.Hour)}, want: givingUp},
		"reverted before the switch":    {phase: copying, observation: observation{withdrawn: "x"}, want: givingUp},
		"a mover that has yet to speak": {phase: copying, age: time.Minute, want: copying},
		"a long comparison":             {phase: copying, age: 9 * time.Hour, observation: observation{ballot: at(fence.Comparing, time.Hour)}, want: copying},
		"a silent mover":                {phase: copying, age: time.Hour, want: givingUp},
		"a router is late":              {phase: copying, age: time.Hour, observation: observation{awaited: "x", ballot: at(fence.Following, time.Minute)}, want: copying},
		"a router never gets there":     {phase: copying, age: time.Hour, observation: observation{awaited: "x", ballot: at(fence.Following, time.Hour)}, want: givingUp},
		"copied":                        {phase: copying, observation: observation{ballot: at(fence.Following, 0)}, want: switching},
		"the default shard is rebuilt":  {phase: copying, observation: observation{ballot: fence.State{Lost: true}}, want: givingUp},
		"reverted at the switch":        {phase: switching, observation: observation{withdrawn: "x", ballot: fence.State{Ticket: true}}, want: switching, abandon: true},
		"silent at the switch":          {phase: switching, age: time.Hour, want: switching, abandon: true},
		"given up":                      {phase: switching, observation: observation{ballot: fence.State{Verdict: &fence.Verdict{Reason: "x"}}}, want: givingUp},
		"reverted too late":             {phase: switching, observation: observation{withdrawn: "x", ballot: committed}, want: v1alpha1.MoveFinishing},
		"an earlier release's mover":    {phase: copying, inherited: true, observation: observation{withdrawn: "x"}, want: copying, abandon: true},
		"that mover has committed":      {phase: switching, inherited: true, observation: observation{withdrawn: "x", ballot: committed}, want: v1alpha1.MoveFinishing},
	} {
		c.now, c.move = now, &record.Move{Phase: c.phase, Since: now.Add(-c.age)}
		if !c.inherited {
			c.move.Arbiter = "token"
		}
		g, d := NewWithT(t), decide(c.observation)
		g.Expect(d.phase).To(Equal(c.want), name)
		g.Expect(d.abandon).To(Equal(c.abandon), name)
		g.Expect(d.failure != "").To(Equal(c.abandon || c.want == givingUp), name)
	}
}

func TestAnEstimateFollowsThePlanesOwnMoves(t *testing.T) {
	const large = 100 * smallWork
	g := NewWithT(t)
	pace := learn(record.Pace{}, 0, 2*time.Minute, false)
	pace = learn(pace, large, 12*time.Minute, false)
	g.Expect(estimate(pace, 0, false)).To(Equal(2 * time.Minute))
	g.Expect(estimate(pace, 2*large, false)).To(BeNumerically("~", 22*time.Minute, time.Second))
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
