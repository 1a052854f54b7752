package reconcile

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/shardplane/shardplane/internal/apiserver/admin"
	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

const (
	// reapplyAfter is how long the hosted cluster's objects may stay as somebody has changed them.
	reapplyAfter = 10 * time.Minute
	// applyPatience outlasts a new apiserver's making of its namespaces and its own Service.
	applyPatience = 10 * time.Second
)

// configure keeps the plane's own objects and its add-ons in the hosted API. A tenant's policy or webhook
// may refuse any of them for good. That is reported, and holds up nothing.
func (t apiTask) configure(ctx context.Context, api API, last observed.Hosted) (_ observed.Hosted, configured bool, _ error) {
	isolation, binding := api.IsolateShards(ctx, t.routes.Shards), api.BindAdmins(ctx)
	refusal := errors.Join(isolation, binding)
	if isolation != nil && !admin.Refused(isolation) {
		return last, false, isolation
	}
	current := last.Digest == t.digest && last.Problem == "" && time.Since(last.At) < failpoint.Period(reapplyAfter)
	if current && refusal == nil {
		return last, true, nil
	}
	addOns, err := api.ApplyAddOns(ctx, *t.guest)
	if err := errors.Join(refusal, err); err != nil {
		last.Problem, last.FailingSince = err.Error(), cmp.Or(last.FailingSince, time.Now())
		if time.Since(last.FailingSince) >= applyPatience {
			last.Tried = t.digest
		}
		return last, refusal == nil || last.Tried == t.digest, nil
	}
	applied := observed.Hosted{Digest: t.digest, Tried: t.digest, At: time.Now()}
	copy(applied.AddOns[:], addOns)
	return applied, true, nil
}
