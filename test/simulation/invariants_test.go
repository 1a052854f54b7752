package simulation

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/support/shard"
)

// write is a client. It finds a second history, revisions that go back, and the loss of what was acknowledged.
func (s *set) write() {
	serving, built := s.serving(), s.built()
	if len(serving) == 0 || built == nil || built.Phase == record.Founding {
		s.downSince = cmp.Or(s.downSince, time.Now())
		if s.record.Hibernated && s.shard.InMemory() {
			s.mayLose = true
		}
		return
	}
	s.downSince = time.Time{}
	c := serving[0]
	if len(serving) > 1 {
		s.breach("shard %s has two histories that take writes", s.shard.Name)
	}
	if old := s.history; old != nil && old != c {
		if c.identity.Incarnation.StartRevision <= old.identity.Incarnation.StartRevision+int64(old.committed) {
			s.breach("the revisions of shard %s go back", s.shard.Name)
		}
		if c.committed < old.committed {
			s.lose("its new history lacks them")
		}
	}
	s.history = c
	s.commit(c, s.IntN(shard.MaxReplicas))
	if len(s.voters(c)) == int(built.Replicas) && built.Phase == record.Formed && !s.stormy && s.atRest() {
		s.mayLose = false
	}
}

func (s *set) atRest() bool {
	return !slices.ContainsFunc(s.pods[:], func(p *pod) bool { return p != nil && (p.stopping || p.template != s.template) })
}

func (s *set) lose(how string) {
	if !s.mayLose {
		s.breach("shard %s has lost acknowledged writes: %s", s.shard.Name, how)
	}
}

// sound counts the voters whose data is intact, in reach, and not about to go.
func (s *set) sound(except *pod) (intact, seats int) {
	if s.history == nil {
		return 0, 0
	}
	for i, seat := range s.history.seats {
		if seat.ID == 0 || seat.Learner {
			continue
		}
		seats++
		var d *data
		switch p, c := s.pods[i], s.claims[i]; {
		case p != nil && p == except:
		case p != nil && p.claim == nil:
			if !p.stopping && p.off.IsZero() {
				d = p.memory
			}
		case c != nil && !c.doomed && c.off.IsZero() && (p != nil && !p.stopping || !s.shard.InMemory()):
			d = c.data
		}
		if d != nil && !d.damaged && d.id == seat.ID {
			intact++
		}
	}
	return intact, seats
}

// excuse notes that a loss is no breach if a majority of the voters have lost their data, or are out of reach.
func (s *set) excuse(except *pod) {
	if intact, seats := s.sound(except); intact <= seats/2 || s.silentInMemory() {
		s.mayLose = true
	}
}

// silentInMemory reports whether one member is frozen and the other two are off. Nobody can then tell that
// those were only learners.
func (s *set) silentInMemory() bool {
	var frozen, off int
	for _, p := range s.pods {
		if p != nil && !p.off.IsZero() {
			off++
		} else if p != nil && p.frozen {
			frozen++
		}
	}
	return s.shard.InMemory() && frozen == 1 && off == 2
}

// raced reports whether a fault has struck since the caller read the members. No rule can allow for that.
func (p *process) raced(ctx context.Context, s *set) bool { return p.faultsSeen[ctx] != s.faults }

func (p *process) requireLock(ctx context.Context, s shard.Shard, what string) {
	if p.locks[s.Name] != ctx {
		p.breach("a member of shard %s is %s without its lock", s.Name, what)
	}
}

func (p *process) judgeStop(ctx context.Context, s *set, as shard.Shard, victim *pod, how reconcile.StopMode) {
	built := s.built()
	// The author of a single member in memory has chosen to lose its data at each restart.
	chosen := as.Replicas == 1 && victim.claim == nil && built.Built().InMemory()
	if p.raced(ctx, s) || chosen {
		s.excuse(victim)
		return
	}
	if how != reconcile.Evict && how != reconcile.Replace || !victim.runs() {
		return
	}
	p.requireLock(ctx, s.shard, "restarted")
	if built.Phase == record.Founding || victim.data().cluster.seats[victim.ordinal].Learner {
		return // no client depends on it
	}
	if as.Replicas == 1 {
		return // it is an outage anyway, also if an edit has begun to add members since the decision
	}
	for _, other := range s.pods[:built.Replicas] {
		if other != victim && (!other.runs() || other.stopping) {
			p.breach("%s is restarted while another member is away", s.name(victim.ordinal))
		}
	}
}

func (p *process) judgeRelease(ctx context.Context, s *set) {
	if p.raced(ctx, s) {
		s.mayLose = true
	} else if len(s.serving()) == 0 {
		p.breach("a volume of shard %s is deleted while it does not serve", s.shard.Name)
	}
}

// judgeServers checks what the apiservers and the controllers that run have been given, and have read.
func (w *world) judgeServers() {
	for _, d := range w.deployments {
		for _, i := range d.instances {
			switch {
			case !i.Ready:
			case d.program == kubebin.APIServer:
				w.judgeKeyring(d, i)
			default:
				w.judgeController(i)
			}
		}
	}
}

func (w *world) judgeKeyring(d *deployment, server *instance) {
	if d.layout != w.route {
		return
	}
	w.secretKeys[server.ring.Keys[0].Name] = true // someone writes a Secret
	for name := range w.secretKeys {
		if !slices.ContainsFunc(server.ring.Keys, func(k encryption.Key) bool { return k.Name == name }) {
			w.breach("%s cannot read a Secret", server.Name)
		}
	}
}

func (w *world) judgeController(controller *instance) {
	for _, server := range w.routed() {
		if controller.Version > server.Version {
			w.breach("%s is newer than %s", controller.Name, server.Name)
		}
		for s := range server.known {
			serving, built := s.serving(), s.built()
			// A founder that cannot start for a minute does not keep the other kinds from their controllers.
			overdue := built != nil && built.Rebuild.Order.Founder != "" && time.Since(built.Rebuild.Order.Incarnation.Since) > time.Minute
			if overdue {
				controller.excused = true
			}
			if len(serving) == 1 && controller.known[s] != serving[0] && built != nil && !built.OnlyEvents() && !controller.excused {
				w.breach("%s sees the data of shard %s go back", controller.Name, s.shard.Name)
			}
		}
	}
}

// judgeStatus holds a reconciler that has been left in peace to telling of a shard that does not serve.
func (p *process) judgeStatus(calmSince time.Time) {
	const limit = 30 * time.Second
	if time.Since(calmSince) < limit || !p.record.Completed || p.record.Hibernated {
		return
	}
	degraded := meta.IsStatusConditionTrue(p.hcp.Status.Conditions, v1alpha1.ConditionDegraded)
	for _, built := range p.record.Shards {
		s := p.setOf(built.Built())
		if !degraded && built.Phase != record.Founding && !s.downSince.IsZero() && time.Since(s.downSince) > limit {
			p.breach("shard %s has not served for %s, and the plane is not Degraded", built.Name, limit)
		}
	}
}

// unmet names what the world lacks of the spec, if anything.
func (w *world) unmet() string {
	for _, desired := range record.DesiredBy(&w.hcp.Spec) {
		s := w.setOf(w.record.Shard(desired.Name).Built())
		if serving := s.serving(); len(serving) != 1 || len(s.voters(serving[0])) != int(desired.Replicas) {
			return "the voters of shard " + desired.Name
		}
		for i, p := range s.pods {
			wanted := i < int(desired.Replicas)
			switch {
			case (s.claims[i] != nil) != (wanted && !desired.InMemory()):
				return "the volume of " + s.name(i)
			case (p != nil) != wanted || wanted && (p.quota != desired.QuotaBytes || p.template != s.template):
				return "the pod of " + s.name(i)
			}
		}
	}
	for _, name := range programs {
		d := cmp.Or(w.deployment(name, w.route), w.deployment(name, 0))
		if len(d.instances) != 1 || !d.instances[0].Serves() || d.instances[0].Version != w.hcp.Spec.Version {
			return name
		}
	}
	if len(w.sets) != len(w.record.Shards) {
		return "the end of a former generation"
	}
	return ""
}
