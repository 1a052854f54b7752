package heal

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane/record"
)

var sequences = flag.Int("sequences", 2000, "how many seeded fault sequences the model is driven through")

// A trial is stormTicks of faults, which overlap and may fall between a look and its step, and then calm.
const stormTicks, calmTicks = 40, 600

var faults = []struct {
	name string
	hit  func(*trial, *pod)
}{
	{"reboot", func(t *trial, p *pod) { t.powerOn(p) }},
	{"freeze or thaw", func(_ *trial, p *pod) { p.frozen = p.started && !p.frozen }},
	{"lose the node", func(t *trial, p *pod) { t.powerOff(p) }},
	{"lose every node", func(t *trial, _ *pod) { t.powerOff(t.pods...) }},
	{"ask to recover", func(t *trial, p *pod) { t.ask([]string{v1alpha1.RecoverFromNewest, p.name()}[t.IntN(2)]) }},
	{"lose the volume", func(t *trial, p *pod) { p.data = nil; t.recreate(p) }},
	{"damage", func(_ *trial, p *pod) {
		if p.data != nil {
			p.data.damaged = true
		}
	}},
	{"corrupt", func(t *trial, p *pod) {
		if p.runs() && t.voters(p.data.cluster) != nil {
			p.data.odd = uint32(t.next())
			p.data.cluster.alarms = append(p.data.cluster.alarms, etcdcluster.Alarm{Kind: pb.AlarmType_CORRUPT, Member: p.data.id * uint64(t.IntN(2))})
		}
	}},
	{"kill the operator", func(t *trial, _ *pod) { t.healer = &Healer{} }},
}

type trial struct {
	*world
	healer  *Healer
	policy  Policy
	request string
	story   []string
	seen    map[string]int

	// acknowledged are the writes that must be there, and history the incarnation that took the last.
	acknowledged []uint64
	history      *cluster
	highest      int64
}

func TestSeededFaultSequences(t *testing.T) {
	seen := map[string]int{}
	for seed := range *sequences {
		run := newTrial(uint64(seed), seen)
		if err := run.play(); err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, strings.Join(run.story, "\n"))
		}
	}
	t.Log(seen)
	for _, what := range []string{
		string(Restart), string(Abandon), string(Discard), string(MoveLeader), string(Remove), string(Disarm), string(Compare), string(StartControllers),
		string(QuorumLost), string(DataLost), string(DataCorrupt), string(MemberReplaced), string(ShardRebuilt), string(ShardStartedEmpty), string(RebuildCancelled),
	} {
		NewWithT(t).Expect(seen[what]).To(BeNumerically(">", 0), "no sequence came to %s", what)
	}
}

func newTrial(seed uint64, seen map[string]int) *trial {
	w := newWorld(seed)
	built := record.Shard{Name: "s", Phase: record.Formed, Replicas: []int32{1, 3, 3, 3}[w.IntN(4)]}
	if w.volatile = w.IntN(3) == 0; w.volatile {
		built.Storage.Type = v1alpha1.EmptyDir
	}
	if w.IntN(4) == 0 {
		built.Kinds = []string{"events"}
	}
	return trialOf(w, built, w.IntN(2) == 0, seen)
}

func newWorld(seed uint64) *world {
	return &world{Rand: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1.8e9, 0), clusters: map[int64]*cluster{}}
}

func trialOf(w *world, built record.Shard, rebuildAlone bool, seen map[string]int) *trial {
	built.Incarnation = (&record.Record{}).NextIncarnation(w.now)
	w.rec = &record.Record{Shards: []record.Shard{built}}
	c := &cluster{incarnation: built.Incarnation}
	w.clusters[c.incarnation.StartRevision], w.cached, w.known = c, c, c
	for i := range int(built.Replicas) {
		p := &pod{index: i, started: true, data: &data{cluster: c, id: w.next()}}
		w.pods, c.seats = append(w.pods, p), append(c.seats, etcdcluster.Seat{ID: p.data.id, PeerURL: p.name()})
	}
	t := &trial{world: w, healer: &Healer{}, policy: Policy{ReplaceAfter: 10 * time.Second, RebuildAlone: rebuildAlone}, seen: seen, history: c}
	t.tell("%d members of %v, in memory %t, rebuilt alone %t", built.Replicas, built.Kinds, w.volatile, t.policy.RebuildAlone)
	return t
}

func (t *trial) tell(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); len(t.story) == 0 || t.story[len(t.story)-1] != line {
		t.story = append(t.story, line)
	}
}

func (t *trial) play() (err error) {
	var step Step
	for tick, odds := 0, 3+t.IntN(20); tick < stormTicks+calmTicks; tick++ {
		storm := tick < stormTicks
		step, err = t.tick(func() {
			if p := t.pods[t.IntN(len(t.pods))]; storm && t.IntN(odds) == 0 {
				fault := faults[t.IntN(len(faults))]
				t.tell("%s: %s", p.name(), fault.name)
				fault.hit(t, p)
			}
			for _, p := range t.pods {
				p.frozen = p.frozen && storm
			}
		})
		switch {
		case err != nil:
			return err
		case storm:
		case step.String() == "" && t.healed():
			return nil
		case step.NeedsIntervention() && t.IntN(10) == 0:
			t.followRunbook(step)
		}
	}
	return fmt.Errorf("it did not heal, and rests at %q", step)
}

// tick is one second: a look, whatever happens meanwhile, the step, and all that goes on by itself.
func (t *trial) tick(meanwhile func()) (Step, error) {
	t.now = t.now.Add(time.Second)
	s := t.healer.Observe(Shard{Record: t.rec, Name: "s", Policy: t.policy, Request: t.request}, t.processes(), t.observe(), t.now)
	step := Next(s)
	if step.String() != "" {
		t.tell("%s: %s %s", step, step.Message, step.News.Message)
	}
	for _, what := range []string{string(step.Action), string(step.Reason), string(step.News.Reason)} {
		t.seen[what]++
	}
	if err := t.judge(s, step); err != nil {
		return step, err
	}
	meanwhile()
	t.take(t.healer, s, step)
	for _, p := range t.pods {
		if t.IntN(3) > 0 {
			t.act(p)
		}
	}
	t.follow()
	return step, t.write()
}

func (t *trial) healed() bool {
	odd := func(p *pod) bool { return p.data.odd != t.pods[0].data.odd }
	return t.observe().AllHealthy() && !slices.ContainsFunc(t.pods, odd) && t.known != nil
}

func (t *trial) powerOff(pods ...*pod) {
	for _, p := range pods {
		if p.gone.IsZero() {
			p.gone = t.now
		}
	}
}

func (t *trial) ask(from string) {
	t.request = fmt.Sprint(from, "/", t.next())
	t.tell("a person asks for %s", t.request)
}

// followRunbook does what a person would.
func (t *trial) followRunbook(step Step) {
	away := slices.IndexFunc(t.pods, func(p *pod) bool { return !p.gone.IsZero() })
	sound := slices.IndexFunc(t.pods, func(p *pod) bool { return p.gone.IsZero() && p.sound() })
	switch {
	case away >= 0 && t.IntN(2) == 0:
		t.tell("a person powers %s on", t.pods[away].name())
		t.powerOn(t.pods[away])
	case sound < 0:
		t.ask(v1alpha1.RecoverEmpty)
	case step.Reason == DataCorrupt || len(t.pods[sound].data.cluster.alarms) > 0:
		t.ask(t.pods[sound].name())
	default:
		t.ask(v1alpha1.RecoverFromNewest)
	}
}

// judge holds a step to what was true when it was picked.
func (t *trial) judge(s Observation, step Step) error {
	others := s.members().where(func(m Member) bool { return m.Name != step.Member })
	switch order := step.Record.Rebuild.Order; {
	case step.Action == Discard && strings.HasPrefix(t.request, v1alpha1.RecoverEmpty) && s.Built.Phase == record.Halted:
	case step.Action == Remove || step.Action == Discard:
		if quorate := others.where(func(m Member) bool { return m.Quorate }); len(quorate) == 0 || len(quorate) < min(2, quorate[0].Voters) {
			return fmt.Errorf("%s is given up without the others", step.Member)
		}
	case step.Reason == DataLost && slices.ContainsFunc(t.pods, (*pod).sound):
		return errors.New("data that is intact is called lost")
	case step.Action != Update:
	case step.Record.Controllers != "" && s.Built.OnlyEvents():
		return errors.New("the controllers are stopped for Events")
	case step.Record.Phase == record.Halted && s.Built.Phase == record.Formed:
		if !t.volatile && !t.policy.RebuildAlone && step.Record.Recover.Phase != v1alpha1.RequestRunning && step.Reason != DataLost {
			return errors.New("a shard on volumes is halted with nobody's consent")
		}
	case step.Record.Phase == record.Rebuilding:
		if order.Incarnation.StartRevision <= t.highest {
			return errors.New("revisions go back")
		}
		// What no sound member has is lost by consent. The rest must be there afterwards.
		t.acknowledged = slices.DeleteFunc(t.acknowledged, func(write uint64) bool {
			return !slices.ContainsFunc(t.pods, func(p *pod) bool {
				counts := s.Built.Rebuild.From == p.name() || s.Built.Rebuild.From == v1alpha1.RecoverFromNewest
				return counts && !t.givenUp(s, p) && p.sound() && p.data.cluster == t.history && slices.Contains(p.data.log, write)
			})
		})
	}
	return nil
}

// givenUp reports whether a rebuild may do without a pod's data.
func (t *trial) givenUp(s Observation, p *pod) bool {
	agreed := t.policy.RebuildAlone || s.Built.Rebuild.Cause == record.Requested || s.Built.Rebuild.Cause == record.Restored
	return !p.gone.IsZero() && (t.volatile || agreed && t.now.Sub(p.gone) >= t.policy.ReplaceAfter)
}

// write is a client. It fails on a second history, and on the loss of what was acknowledged.
func (t *trial) write() error {
	for _, c := range t.serving() {
		log := leaderOf(t.voters(c)).data.log
		switch {
		case t.known != nil && t.known != c && !t.built().OnlyEvents():
			return errors.New("the controllers see another history than they have read")
		case c.incarnation.StartRevision < t.history.incarnation.StartRevision:
			return errors.New("a former incarnation takes writes again")
		case c != t.history && t.volatile:
			t.acknowledged = nil
		}
		if slices.ContainsFunc(t.acknowledged, func(write uint64) bool { return !slices.Contains(log, write) }) {
			return errors.New("an acknowledged write is lost")
		}
		if t.IntN(3) == 0 || c != t.history {
			t.history, t.acknowledged = c, append(t.acknowledged, t.commit(c))
			t.highest = leaderOf(t.voters(c)).data.revision()
		}
	}
	return nil
}
