package tend

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/control-plane-operator/internal/controller/jobs"
	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/kube/podnet"
)

// maxSteps ends a round that gets nowhere. The next look starts another.
const maxSteps = 20

// Healing is the outcome of the rounds of the Heal job so far.
type Healing struct {
	// Steps counts those taken, so that each round that took one is followed by a look.
	Steps int
	// Failure is why the last could not be taken.
	Failure string
}

// Heal returns the job that takes the steps which a look has found due.
func (s Shard) Heal(healer *heal.Healer) jobs.Job[Healing] {
	return func(ctx context.Context, result Healing) (Healing, time.Duration) {
		for range maxSteps {
			step, err := healer.Advance(ctx, host{s})
			if err != nil && !errors.Is(err, heal.ErrStale) {
				result.Failure = err.Error()
				return result, 0
			}
			if result.Failure = ""; err != nil || step.Action == heal.None {
				break
			}
			result.Steps++
			s.announce(step)
		}
		return result, 0
	}
}

func (s Shard) announce(step heal.Step) {
	switch news := step.News; {
	case news.Reason == heal.MemberReplaced || news.Reason == heal.SpaceReclaimed:
		s.tell(corev1.EventTypeNormal, string(news.Reason), "%s", news.Message)
	case news.Reason != "":
		s.tell(corev1.EventTypeWarning, string(news.Reason), "%s", news.Message)
	case step.Action == heal.Abandon:
		s.tell(corev1.EventTypeWarning, "MemberAbandoned", "deleted the pod of %s without waiting for its node", step.Member)
	case step.Action == heal.MoveLeader:
		s.tell(corev1.EventTypeNormal, "LeaderMoved", "moved leadership from %s to %s", step.Member, step.Successor)
	}
}

// healTarget returns the shard as package heal needs it.
func (s Shard) healTarget(ctx context.Context, runtime heal.Runtime) (heal.Shard, error) {
	cluster := s.cluster()
	queued, err := s.Replacements.Full(ctx, time.Now())
	return heal.Shard{
		Runtime: runtime, Record: s.Record, Name: s.Built.Name, Policy: s.Policy, Request: s.Recover, Queued: queued,
		Defrag: podnet.DefragTarget(cluster, defrag.Thresholds{}),
	}, err
}

func (s Shard) key() client.ObjectKey {
	return client.ObjectKey{Namespace: s.Namespace, Name: s.Built.Name}
}

// host is the heal.Host of a StatefulSet.
type host struct{ s Shard }

func (h host) Shard(ctx context.Context) (heal.Shard, error) {
	s := h.s
	store := kubestore.Store{Namespace: s.Namespace, Client: s.Client, Live: s.Live}
	rec, err := store.LoadRecord(ctx)
	if err != nil {
		return heal.Shard{}, err
	}
	if rec == nil || rec.Restored() || rec.ID != s.Record.ID || rec.Owner.UID != s.Record.Owner.UID {
		return heal.Shard{}, heal.ErrStale
	}
	built := rec.Shard(s.Built.Name)
	if built == nil || built.Generation != s.Built.Generation {
		return heal.Shard{}, heal.ErrStale
	}
	s.Record, s.Built = rec.Record, *built
	s.Shard = s.Built.Shape(s.Shard)
	w, err := ReadWorkload(ctx, s.Live, s.Namespace, s.Shard)
	if err != nil {
		return heal.Shard{}, err
	}
	return s.healTarget(ctx, healRuntime{s: s, w: w, store: store, rec: rec})
}

func (h host) Lock(ctx context.Context, work func(context.Context) error) error {
	return h.s.lock("heal").Hold(ctx, work)
}

// Found leaves status to the job that looks.
func (host) Found(heal.Step) {}
