package remote

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Recover asks the operator to rebuild a shard, and waits for its answer.
func (p *Plane) Recover(ctx context.Context, name, from string, step func(string)) (summary string, err error) {
	hcp, err := p.get(ctx)
	if err != nil {
		return "", err
	}
	if err := managedShard(hcp, name, "recovers"); err != nil {
		return "", err
	}
	// A request that stood until the pause ended might meet another shard than it was meant for.
	if c := meta.FindStatusCondition(hcp.Status.Conditions, v1alpha1.ConditionProgressing); c != nil && c.Reason == v1alpha1.ReasonPaused {
		return "", errors.New("the plane is paused; remove spec.pausedUntil and ask again")
	}
	annotation, request := v1alpha1.RecoverRequestPrefix+name, record.RecoverRequest(from, time.Now())
	if err := p.ask(ctx, hcp, request, annotation); err != nil {
		return "", err
	}
	step("Rebuilding shard " + name)
	return p.awaitAnswer(ctx, name, annotation, request, func(s *v1alpha1.ShardStatus) *v1alpha1.RequestStatus { return s.Recover })
}
