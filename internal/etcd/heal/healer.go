package heal

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/rollout"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/runbook"
	"github.com/shardplane/shardplane/support/shard"
)

// Runtime runs a shard's members, as pods or as processes. One serves for one observation and one step.
type Runtime interface {
	// Processes describes each member that the shard has.
	Processes(ctx context.Context) ([]Process, error)
	// End carries out Restart, Abandon or Discard, unless the member has another instance by now.
	End(ctx context.Context, how Action, m Member) error
	// Update replaces the shard's record, unless it has changed since it was read.
	Update(ctx context.Context, built record.Shard) error
	// CachesCurrent reports whether every apiserver answers from the shard's present incarnation.
	CachesCurrent(ctx context.Context) (bool, error)
}

// Etcd is what healing asks of the members themselves.
type Etcd interface {
	rollout.Etcd
	Disarm(ctx context.Context, via etcdcluster.Member, alarms []etcdcluster.Alarm) error
	Hashes(ctx context.Context, members etcdcluster.State) (map[string]uint32, error)
	Compact(ctx context.Context, members etcdcluster.State, revision int64) error
	AddCompactionKey(ctx context.Context, via etcdcluster.Member) error
	// DefragmentAll takes every member in turn, whatever it has to gain.
	DefragmentAll(ctx context.Context) ([]defrag.Result, error)
	// LargestKinds names those that take the most space, or is empty.
	LargestKinds(ctx context.Context, m etcdcluster.Member, keyPrefix string) string
}

// Host is what Advance needs of its caller.
type Host interface {
	// Shard reads the record live, and returns the shard as it is by that.
	Shard(ctx context.Context) (Shard, error)
	// Lock runs work while it holds the shard's maintenance lock.
	Lock(ctx context.Context, work func(context.Context) error) error
}

// Shard is what a runtime knows of a shard before it looks.
type Shard struct {
	Runtime
	Record  *record.Record
	Name    string
	Policy  Policy
	Request string
	// Queued is as in an Observation.
	Queued bool
	Target runbook.Target
	Etcd   Etcd
}

const (
	// retryFailed is the time after which a comparison or a reclaim that failed is tried again.
	retryFailed = 15 * time.Second
	// reclaimShare keeps a shard that is truly full from spending more than a tenth of its time on reclaims.
	reclaimShare = 10
)

// Healer looks after one shard, and remembers between looks. The zero value is ready for use.
type Healer struct {
	mu sync.Mutex
	// These are as in an Observation.
	downSince, survivorSince, rebuiltSince stopwatch

	founders, compared company
	hashes             map[string]uint32
	compareAgain       time.Time

	reclaimed reclaim
}

// stopwatch remembers since when something has held at every observation.
type stopwatch struct{ began time.Time }

// since returns the zero time for what does not hold now.
func (w *stopwatch) since(holds bool, now time.Time) time.Time {
	switch {
	case !holds:
		w.began = time.Time{}
	case w.began.IsZero():
		w.began = now
	}
	return w.began
}

// reclaim is the last attempt to get rid of an alarm that still stands.
type reclaim struct {
	// revision is zero if the attempt failed.
	revision int64
	notUntil time.Time
	largest  string
}

// Advance observes the shard, takes the next step and returns it.
func (h *Healer) Advance(ctx context.Context, host Host) (Step, error) {
	step, needsLock, err := h.advance(ctx, host, false)
	if needsLock {
		err = host.Lock(ctx, func(ctx context.Context) (err error) {
			step, _, err = h.advance(ctx, host, true)
			return err
		})
	}
	return step, err
}

func (h *Healer) advance(ctx context.Context, host Host, locked bool) (step Step, needsLock bool, err error) {
	shard, err := host.Shard(ctx)
	if err != nil {
		return step, false, err
	}
	// Processes come first: one that is replaced after this no longer answers in the next.
	processes, err := shard.Processes(ctx)
	if err != nil {
		return step, false, err
	}
	s := h.Observe(shard, processes, shard.Etcd.Observe(ctx), time.Now())
	step = Next(s)
	if s.disturbs(step) && !locked {
		return step, true, nil
	}
	return step, false, h.take(ctx, shard, s, step)
}

// Observe completes an observation that the caller has begun.
func (h *Healer) Observe(shard Shard, processes []Process, state etcdcluster.State, now time.Time) Observation {
	built := shard.Record.Shard(shard.Name)
	s := Observation{
		Now: now, Policy: shard.Policy, Built: *built, Identity: shard.Record.Identity(built), Next: shard.Record.NextIncarnation(now),
		Target: shard.Target, Request: shard.Request, Queued: shard.Queued, Processes: processes, State: state,
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	formed := built.Phase == record.Formed
	s.DownSince = h.downSince.since(formed && len(state.Quorate()) == 0, now)
	s.SurvivorSince = h.survivorSince.since(len(s.survivors()) > 0, now)
	s.RebuiltSince = h.rebuiltSince.since(formed && built.Controllers == record.ControllersStopped, now)
	present := s.company()
	if built.Phase == record.Founding && !shard.Record.Seeds(built) {
		h.founders = present
	}
	s.Founders = present != company{} && h.founders == present
	if s.Compared = present != (company{}) && h.compared == present && (h.hashes != nil || now.Before(h.compareAgain)); s.Compared {
		s.Hashes = h.hashes
	}
	if state.AllHealthy() && !state.NoSpace() {
		h.reclaimed = reclaim{}
	}
	s.Reclaimed, s.Largest = now.Before(h.reclaimed.notUntil) || h.reclaimed.revision >= max(1, s.revision()), h.reclaimed.largest
	return s
}

// company identifies the members and the alarms that a comparison holds for.
type company struct {
	members [shard.MaxReplicas]struct {
		id       uint64
		instance string
	}
	// alarms has a sum, because their order is that of whichever member answered.
	alarms, blamed uint64
}

func (s Observation) company() (c company) {
	for _, alarm := range s.State.Alarms(pb.AlarmType_CORRUPT) {
		c.alarms++
		c.blamed += alarm.Member
	}
	for i, m := range s.members() {
		if m.Quorate {
			c.members[i].id, c.members[i].instance = m.ID, m.Instance
		}
	}
	return c
}

func (s Observation) revision() int64 {
	return slices.MaxFunc(s.State, func(a, b etcdcluster.MemberState) int { return cmp.Compare(a.Revision, b.Revision) }).Revision
}

// disturbs reports whether a step takes a member that serves. One that is down needs no lock: nobody
// else takes any member meanwhile.
func (s Observation) disturbs(step Step) bool {
	return step.Action == Reclaim || s.Built.Phase == record.Formed && s.State.Member(step.Member).Healthy
}

func (h *Healer) take(ctx context.Context, shard Shard, s Observation, step Step) error {
	cluster := shard.Etcd
	switch step.Action {
	case Update:
		return shard.Update(ctx, step.Record)
	case Restart, Abandon, Discard:
		return shard.End(ctx, step.Action, s.members().named(step.Member)[0])
	case MoveLeader:
		return cluster.MoveLeader(ctx, s.State.Member(step.Member), s.State.Member(step.Successor))
	case Remove:
		seat, _ := s.State.Seat(step.Member)
		others := s.members().where(func(m Member) bool { return m.Quorate && m.Name != step.Member })
		return cluster.Remove(ctx, others[0].Member, step.Member, seat)
	case Disarm:
		return cluster.Disarm(ctx, s.State.Quorate()[0].Member, step.Alarms)
	case Reclaim:
		return h.reclaim(ctx, shard, s)
	case Compare:
		hashes, err := cluster.Hashes(ctx, s.State.Quorate())
		h.noteHashes(s, hashes, time.Now())
		return err
	case AddCompactionKey:
		return cluster.AddCompactionKey(ctx, s.State.Healthy()[0].Member)
	case StartControllers:
		return startOnCurrentCaches(ctx, shard, s)
	case None:
	}
	return nil
}

func (h *Healer) noteHashes(s Observation, hashes map[string]uint32, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.compared, h.hashes, h.compareAgain = s.company(), hashes, now.Add(retryFailed)
}

func (h *Healer) reclaim(ctx context.Context, shard Shard, s Observation) error {
	began, cluster := time.Now(), shard.Etcd
	done := reclaim{revision: s.revision()}
	err := cluster.Compact(ctx, s.State, done.revision)
	if err == nil {
		_, err = cluster.DefragmentAll(ctx)
	}
	done.notUntil = time.Now().Add(max(reclaimShare*time.Since(began), time.Second))
	switch after := cluster.Observe(ctx); {
	case err != nil:
		done = reclaim{notUntil: time.Now().Add(retryFailed), largest: "its space could not be reclaimed (" + err.Error() + ")"}
	case after.FitsItsQuota():
		done = reclaim{}
	default:
		done.largest = "live data fills it"
		if kinds := cluster.LargestKinds(ctx, s.State[0].Member, shard.Record.KeyPrefix); kinds != "" {
			done.largest += ", mostly " + kinds
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reclaimed = done
	return err
}
