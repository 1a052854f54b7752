package reconcile

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/jobs"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// maxHealingSteps ends a round that gets nowhere. The next observation starts another.
const maxHealingSteps = 20

// heal returns the job that takes the steps which an observation has found due.
func (t shardTask) heal(healer *heal.Healer) jobs.Job[observed.Healing] {
	return func(ctx context.Context, result observed.Healing) (observed.Healing, time.Duration) {
		log := logr.FromContextOrDiscard(ctx).WithValues("namespace", t.namespace, "shard", t.built.Name)
		for range maxHealingSteps {
			step, err := healer.Advance(ctx, healHost{t})
			if err != nil && !errors.Is(err, record.ErrStale) {
				if result.Failure != err.Error() && ctx.Err() == nil {
					log.Info("healing failed and will be tried again", "step", step.String(), "error", err.Error())
				}
				result.Failure = err.Error()
				return result, 0
			}
			result.Failure = ""
			if err != nil || step.Action == heal.None {
				break
			}
			result.Steps++
			log.Info("healing", "step", step.String())
			t.announce(step)
		}
		return result, 0
	}
}

func (t shardTask) announce(step heal.Step) {
	switch news := step.News; {
	case news.Reason == heal.MemberReplaced || news.Reason == heal.SpaceReclaimed:
		t.tell(corev1.EventTypeNormal, string(news.Reason), "%s", news.Message)
	case news.Reason != "":
		t.tell(corev1.EventTypeWarning, string(news.Reason), "%s", news.Message)
	case step.Action == heal.Abandon:
		t.tell(corev1.EventTypeWarning, "MemberAbandoned", "deleted the pod of %s without waiting for its node", step.Member)
	case step.Action == heal.MoveLeader:
		t.tell(corev1.EventTypeNormal, "LeaderMoved", "moved leadership from %s to %s", step.Member, step.Successor)
	}
}

// inspect returns the shard as package heal needs it, for one observation and one step.
func (t shardTask) inspect(ctx context.Context, from Source) (_ heal.Shard, members observed.Members, err error) {
	if members, err = t.runtime.Inspect(ctx, t.record, t.shard, from); err != nil {
		return heal.Shard{}, members, err
	}
	etcd, err := t.runtime.Etcd(ctx, t.shard)
	if err != nil {
		return heal.Shard{}, members, err
	}
	queued, err := t.Replacements.Full(ctx, time.Now())
	return heal.Shard{
		Runtime: healing{t, members},
		Record:  t.record,
		Name:    t.built.Name,
		Policy:  t.policy,
		Request: t.request,
		Queued:  queued,
		Target:  t.runtime.Target(),
		Etcd:    etcd,
	}, members, err
}

// healHost is the heal.Host of a shard.
type healHost struct{ task shardTask }

func (h healHost) Shard(ctx context.Context) (heal.Shard, error) {
	now, err := h.task.reread(ctx)
	if err != nil {
		return heal.Shard{}, err
	}
	target, _, err := now.inspect(ctx, Live)
	return target, err
}

func (h healHost) Lock(ctx context.Context, work func(context.Context) error) error {
	return h.task.runtime.Lock(ctx, h.task.shard, ToHeal, work)
}

// healing is the heal.Runtime of a shard, as it was at one observation.
type healing struct {
	shardTask
	members observed.Members
}

func (h healing) Processes(context.Context) ([]heal.Process, error) {
	return h.members.Processes(), nil
}

var stopModes = map[heal.Action]StopMode{heal.Restart: Kill, heal.Abandon: Abandon, heal.Discard: Discard}

// End asks no disruption budget, which already counts the member as away.
func (h healing) End(ctx context.Context, how heal.Action, m heal.Member) error {
	return h.runtime.Stop(ctx, h.shard, named(h.members, m.Name), stopModes[how])
}

// Update holds a place among the fleet's replacements for as long as the record has one of a stranded member.
func (h healing) Update(ctx context.Context, next record.Shard) error {
	key, held := jobs.Key{Namespace: h.namespace, Name: h.built.Name}, h.built.Replacing.Stranded
	if next.Replacing.Stranded && !held {
		if admitted, err := h.Replacements.TryAcquire(ctx, key, time.Now()); err != nil || !admitted {
			return cmp.Or(err, record.ErrStale)
		}
	}
	err := h.runtime.Update(ctx, func(rec *record.Record) error {
		built := rec.Shard(next.Name)
		if rec.ID != h.record.ID || built == nil || !built.Equal(h.built) {
			return record.ErrStale
		}
		*built = next
		return nil
	})
	if err == nil && !next.Replacing.Stranded || err != nil && !held {
		h.Replacements.Release(key)
	}
	return err
}

// CachesCurrent also asks the apiservers that are not ready, as none is while the default shard is away.
func (h healing) CachesCurrent(ctx context.Context) (bool, error) {
	programs, err := h.runtime.Programs(ctx, h.record, Live)
	if err != nil {
		return false, err
	}
	for _, server := range programs.Servers(h.record.ServerSet()) {
		if server.Lost || server.Since.IsZero() {
			continue
		}
		var current bool
		err := withAPI(ctx, h.runtime, server, func(api API) (err error) {
			current, err = api.CachesCurrent(ctx, h.record, h.built.Name)
			return err
		})
		if err != nil || !current {
			return false, err
		}
	}
	return true, nil
}
