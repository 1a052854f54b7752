package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/admin"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/jobs"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// advanceKeyring takes the keys of Secrets a step further once every apiserver has the last.
func (p *Pass) advanceKeyring(ctx context.Context, applied observed.Applied) error {
	ring, want := p.keys.Keyring, p.plane.Spec.Encryption
	request := p.HCP.Annotations[v1alpha1.RotateEncryptionAnnotation]
	var seen encryption.Observation
	if ring.Phase != "" {
		seen.Lagging = cmp.Or(encryption.Obstacle(p.plane), p.laggingServers(applied))
	}
	if ring.Phase == v1alpha1.EncryptionRewrite && seen.Lagging == "" {
		key, round := p.key("secrets"), ring.Round(p.Record)
		p.rewrites.Keep(key, round, p.api.rewrite(round))
		if result, done := p.rewrites.Result(key); done && result.Round == round {
			seen.Rewritten, seen.Failure = result.Failure == "", result.Failure
			p.Facts.RewriteRefused = result.Refusals == refusalLimit
		}
	} else {
		p.rewrites.Stop(p.HCP.Namespace)
	}
	p.Facts.Encryption = new(ring.Status(want, request, seen))
	next, news := ring.Advance(want, request, seen)
	if news == "" {
		return nil
	}
	// A rebuild that has begun since the pass read the record may bring back Secrets that were rewritten.
	live, err := p.runtime.Record(ctx)
	if err != nil {
		return err
	}
	if ring.Phase != "" && encryption.Obstacle(p.plane.Under(live)) != encryption.Obstacle(p.plane) {
		return record.ErrStale
	}
	switch err := encryption.Save(ctx, p.runtime.Secrets(), ring, next); {
	case errors.Is(err, encryption.ErrStale):
		p.Again(time.Second) // a cache lagged
	case err != nil:
		return err
	default:
		p.runtime.Event(corev1.EventTypeNormal, "RotatingEncryptionKey", news)
	}
	return nil
}

// laggingServers counts those of every layout, because one that a move has replaced may linger.
func (p *Pass) laggingServers(applied observed.Applied) string {
	i := slices.IndexFunc(applied.Workloads, func(w observed.Workload) bool { return w.Program == kubebin.APIServer })
	if i < 0 {
		return "no apiserver runs"
	}
	return lagging(applied.Workloads[i:i+1], p.programs, nil)
}

// refusalLimit is how many refusals in a row show that a tenant's object is in the way.
const refusalLimit = 3

// rewrite returns the job that has every Secret stored with the newest key.
func (t apiTask) rewrite(round encryption.Round) jobs.Job[observed.Rewriting] {
	return func(ctx context.Context, last observed.Rewriting) (observed.Rewriting, time.Duration) {
		err := errors.New("no apiserver is ready")
		if len(t.servers) > 0 {
			err = withAPI(ctx, t.runtime, t.servers[0], func(api API) error { return api.RewriteSecrets(ctx) })
		}
		if err == nil {
			return observed.Rewriting{Round: round}, 0
		}
		result := observed.Rewriting{Round: round, Failure: err.Error()}
		if admin.Refused(err) {
			result.Refusals = min(last.Refusals+1, refusalLimit)
		}
		return result, max(t.Pace.Failing, 2*time.Second)
	}
}
