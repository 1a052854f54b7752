package reconcile

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/reconcile/jobs"
)

// answerDefrag starts a defragmentation that was asked for, and returns how the latest request stands.
func (p *Pass) answerDefrag(task shardTask) *v1alpha1.RequestStatus {
	name := task.built.Name
	last := p.lastStatus(name).Defrag
	running := last != nil && last.Phase == v1alpha1.RequestRunning
	request := p.HCP.Annotations[v1alpha1.DefragRequestPrefix+name]
	if request == "" && running {
		request = last.Request // the annotation went, but the work goes on
	}
	known := last != nil && last.Request == request
	if request == "" || known && !running {
		return last
	}
	if result, done := p.defrags.Result(p.key(name)); done && result.Request == request {
		return &result
	}
	if p.Facts.PausedUntil != "" && !known {
		const paused = "the plane is paused; remove spec.pausedUntil and ask again"
		return &v1alpha1.RequestStatus{Request: request, Phase: v1alpha1.RequestFailed, Message: paused}
	}
	p.defrags.Keep(p.key(name), request, func(ctx context.Context, _ v1alpha1.RequestStatus) (v1alpha1.RequestStatus, time.Duration) {
		return task.defragment(ctx, request), 0
	})
	status := &v1alpha1.RequestStatus{Request: request, Phase: v1alpha1.RequestRunning}
	if _, begun := p.defragmenting.Load(p.key(name)); !begun {
		status.Message = "it waits for the shard's maintenance lock"
	}
	return status
}

// defragment answers one request, whatever the thresholds say.
func (t shardTask) defragment(ctx context.Context, request string) v1alpha1.RequestStatus {
	key := jobs.Key{Namespace: t.namespace, Name: t.built.Name}
	defer t.defragmenting.Delete(key)
	var results []defrag.Result
	err := t.runtime.Lock(ctx, t.shard, ToDefragment, func(ctx context.Context) error {
		t.defragmenting.Store(key, true)
		t.Wake(t.namespace)
		now, err := t.reread(ctx) // whoever held the lock may have changed the members
		if err != nil {
			return err
		}
		if now.built.Shrinking() { // its clients then have only the first member, whose drain would leave none
			return errors.New("it is shrinking to one member; ask again once that is done")
		}
		etcd, err := t.runtime.Etcd(ctx, now.shard)
		if err == nil {
			results, err = etcd.DefragmentAll(ctx)
		}
		return err
	})
	answer := v1alpha1.RequestStatus{Request: request, Phase: v1alpha1.RequestSucceeded, Message: defrag.Summary(results)}
	kind, reason := corev1.EventTypeNormal, "Defragmented"
	if err != nil {
		kind, reason = corev1.EventTypeWarning, "DefragFailed"
		answer.Phase, answer.Message = v1alpha1.RequestFailed, err.Error()
		if len(results) > 0 {
			answer.Message += "; before that, " + defrag.Summary(results)
		}
	}
	if ctx.Err() == nil {
		t.tell(kind, reason, "%s", answer.Message)
	}
	return answer
}
