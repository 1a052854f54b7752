package supervisor

import (
	"context"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// pass is the reconcile.Applier of a local plane.
type pass struct {
	*reconcile.Pass
	s       *supervisor
	request layout.Request
	// isNew is true until a pass has acted on the request.
	isNew bool
	// stored is the record as it is on disk, and saved is true once this pass has changed that.
	stored *record.Record
	saved  bool
	// plane and keys are set by Build.
	plane *plane.Plane
	keys  credentials.Set
}

func (p *pass) Save(ctx context.Context) error {
	if sameRecord(p.Record, p.stored) {
		return nil
	}
	err := p.s.Update(ctx, func(rec *record.Record) error {
		if !sameRecord(rec, p.stored) {
			return record.ErrStale
		}
		*rec = *p.Record.Copy()
		return nil
	})
	if err == nil {
		p.stored, p.saved = p.Record.Copy(), true
	}
	return err
}

func (p *pass) Resolve() (*plane.Plane, field.ErrorList) { return p.s.dir.Resolve(p.HCP, p.Record) }

func (p *pass) Addresses(_ context.Context, resolved *plane.Plane) (record.Addresses, error) {
	return p.s.place(resolved).Addresses(), nil
}

func (p *pass) Build(_ context.Context, resolved *plane.Plane, keys reconcile.Keys) (workloads []record.Workload, _ error) {
	p.plane, p.keys = resolved, keys.Set
	templates := templatesOf(p.s.place(resolved), p.request.Release, keys.Set)
	for _, name := range slices.Sorted(maps.Keys(templates)) {
		w := p.Record.Workload(name)
		w.TemplateHash = templates[name].hash
		workloads = append(workloads, w)
	}
	return workloads, nil
}

func (p *pass) Ensure(ctx context.Context, holds []reconcile.Hold) (observed.Applied, error) {
	s, held := p.s, map[string]string{}
	for _, h := range holds {
		for _, name := range h.Components {
			held[name] = h.Until
		}
	}
	// The units keep this, and the pass goes on to change its record.
	snapshot := p.plane.Under(p.Record.Copy())
	var err error
	if held[kubebin.APIServer] == "" {
		err = s.promote(ctx, snapshot)
	}
	want := newDesired(s.place(snapshot), p.request.Release, p.keys)
	kubeconfig := p.keys[credentials.Admin.Name][credentials.KubeconfigFile]
	err = errors.Join(err, publishKubeconfig(want.Plane, kubeconfig), want.SharePorts(), want.TakeTraffic())

	s.mu.Lock()
	defer s.mu.Unlock()
	s.adopt(want)
	err = errors.Join(err, s.replaceOutdated(held))
	s.keepBackingUp(ctx, want.Record.Backups.Running)
	return s.applied(p.Facts.Shards, held), err
}

// Reachable leaves it to the store to say if it cannot be reached.
func (*pass) Reachable(location.Location) error { return nil }
