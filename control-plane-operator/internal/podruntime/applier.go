package podruntime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/backuppods"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podcmd/seeds"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/shard"
)

// Applier renders one plane into objects and applies them, for one pass.
type Applier struct {
	runtime Runtime
	pass    *reconcile.Pass
	hcp     *v1alpha1.HostedControlPlane
	record  *kubestore.Record
	// plane, plan and built are set by Build.
	plane *plane.Plane
	plan  *component.Plan
	built *components.Input
	// transient has what the engine says of a backup's or a restore's component.
	transient map[string]string
	// workloads are those that this pass has read, by name.
	workloads map[string]Workload
}

// Attach gives a pass the plane's record, and returns its Applier.
func (r Runtime) Attach(pass *reconcile.Pass, stored *kubestore.Record) *Applier {
	a := &Applier{runtime: r, pass: pass, hcp: pass.HCP, record: stored, transient: map[string]string{}, workloads: map[string]Workload{}}
	pass.Record, pass.Applier = stored.Record, a
	return a
}

// Save writes the record's ConfigMap, if it has changed.
func (a *Applier) Save(ctx context.Context) error { return a.runtime.save(ctx, a.record) }

// Resolve also checks the settings of the pods.
func (a *Applier) Resolve() (*plane.Plane, field.ErrorList) {
	return components.Resolve(a.hcp, a.record.Record)
}

func (a *Applier) input(ctx context.Context, p *plane.Plane) (components.Input, error) {
	env := a.runtime.Env
	var namespace corev1.Namespace
	if err := env.Client.Get(ctx, client.ObjectKey{Name: a.hcp.Namespace}, &namespace); err != nil {
		return components.Input{}, fmt.Errorf("read the plane's namespace: %w", err)
	}
	network, err := env.Network(ctx)
	return components.Input{Scheme: env.Client.Scheme(), Plane: p, Fleet: env.Fleet, RunAs: pod.AssignedIn(&namespace), Network: network}, err
}

// Build renders the objects.
func (a *Applier) Build(ctx context.Context, p *plane.Plane, keys reconcile.Keys) (workloads []record.Workload, _ error) {
	a.plane = p
	in, err := a.input(ctx, p)
	if err != nil {
		return nil, err
	}
	in.Credentials, in.Quorate = keys.Set, sets.New[string]()
	for _, s := range a.pass.Facts.Shards {
		if s.Report.Available {
			in.Quorate.Insert(s.Record.Name)
		}
		if w, changed := judgeTemplate(a.record.Workload(s.Workload.Name), s.Report); changed {
			a.record.SetWorkload(w)
		}
	}
	if err := a.chooseZoning(ctx); err != nil {
		return nil, err
	}
	if in.Earlier, err = a.earlierTemplates(ctx); err != nil {
		return nil, err
	}
	a.built = &in
	a.plan, workloads, err = a.buildInWaves(ctx, in)
	return workloads, err
}

// Built returns what the objects were made from, or nil if the pass has not come as far, or has no Applier.
func (a *Applier) Built() *components.Input {
	if a == nil {
		return nil
	}
	return a.built
}

// Ensure applies the objects, and prunes those that are no longer wanted.
func (a *Applier) Ensure(ctx context.Context, holds []reconcile.Hold) (observed.Applied, error) {
	plan := a.plan
	for _, h := range holds {
		plan = plan.Holding(h.Until, h.Components...)
	}
	statuses, err := a.apply(ctx, plan)
	applied := observed.Applied{Workloads: workloadsOf(plan)}
	for _, c := range statuses {
		switch {
		case components.OfMove(a.plane, c.Name):
			if !c.Settled {
				applied.MoveTrouble = cmp.Or(applied.MoveTrouble, c.Message)
			}
		case a.isRoute(c.Name): // the plane runs without it
			if !c.Ready {
				a.pass.Facts.Exposure.Waiting = cmp.Or(a.pass.Facts.Exposure.Waiting, c.Message)
			}
		default:
			applied.Components = append(applied.Components, c)
		}
	}
	return applied, err
}

// apply returns the status of each component but a backup's or a restore's.
func (a *Applier) apply(ctx context.Context, plan *component.Plan) ([]component.Status, error) {
	report, err := a.runtime.Engine.Apply(ctx, a.hcp, plan)
	for _, change := range report.Changes {
		ctrl.LoggerFrom(ctx).V(1).Info(change.String())
	}
	return slices.DeleteFunc(slices.Clone(report.Components), func(c component.Status) bool {
		transient := slices.Contains([]string{backuppods.BackupName, backuppods.AccountName, backuppods.RecorderName, seeds.Name}, c.Name)
		if transient {
			a.transient[c.Name] = c.Message
		}
		return transient
	}), err
}

// EnsureOnlyRestore is for a new plane whose source has yet to be read.
func (a *Applier) EnsureOnlyRestore(ctx context.Context, p *plane.Plane) error {
	in, err := a.input(ctx, p)
	if err != nil {
		return err
	}
	in.OnlyRestore = true
	plan, _, err := components.Build(in)
	if err != nil {
		return err
	}
	a.pass.Facts.Components, err = a.apply(ctx, plan)
	return err
}

// Finish does what is left after a pass that has ended with failure, which may be nil. It also runs for a
// plane that is paused or refused, whose members and controllers must always be able to come back.
func (a *Applier) Finish(ctx context.Context, failure error) error {
	errs := []error{failure, a.keepSchedulable(ctx)}
	if failure == nil && a.plan != nil && a.endTurn() {
		errs = append(errs, a.Save(ctx))
	}
	if !a.record.HoldsControllers() {
		errs = append(errs, a.runtime.startControllers(ctx))
	}
	return errors.Join(errs...)
}

func (a *Applier) workload(ctx context.Context, s shard.Shard) (w Workload, err error) {
	w, known := a.workloads[s.Names().Workload]
	if !known {
		if w, err = ReadWorkload(ctx, a.runtime.Client, a.hcp.Namespace, s); err == nil {
			a.workloads[s.Names().Workload] = w
		}
	}
	return w, err
}
