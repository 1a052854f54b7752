package component

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// outcome is what became of one planned object in this pass.
type outcome struct {
	observation
	id                 objectID
	component          string
	workload, optional bool
	err                error
}

type outcomes []outcome

func (p *pass) apply(ctx context.Context, plan *Plan) (Report, error) {
	objects := slices.DeleteFunc(slices.Clone(plan.objects), func(o plannedObject) bool { return p.optional.isAbsent(gvkOf(o.object)) })
	// Without an inventory nothing may be written, but the report can still say what serves.
	inventoryErr := p.openInventory(ctx, objects)
	frozen := inventoryErr != nil

	var done outcomes
	for _, o := range objects {
		if phaseOf(o.object) != workloads {
			done = p.attempt(ctx, done, o, frozen)
		}
	}
	var report Report
	ready := sets.New[string]()
	for _, c := range plan.components {
		awaited := slices.DeleteFunc(slices.Clone(c.after), ready.Has)
		for _, o := range objects {
			if o.component == c.name && phaseOf(o.object) == workloads {
				done = p.attempt(ctx, done, o, frozen || len(awaited) > 0 || done.block(o))
			}
		}
		status := statusOf(c, awaited, done.of(c.name))
		if status.Ready {
			ready.Insert(c.name)
		}
		report.Components = append(report.Components, status)
	}

	errs := []error{inventoryErr}
	unfinished := sets.New[string]()
	for _, o := range done {
		if o.err != nil {
			errs = append(errs, fmt.Errorf("component %s: %w", o.component, o.err))
		}
		if o.workload && !o.current && (o.live != nil || o.err != nil) {
			unfinished.Insert(o.component)
		}
	}
	if !frozen {
		errs = append(errs, p.prune(ctx, plan, unfinished))
	}
	report.Changes = p.changes
	return report, errors.Join(errs...)
}

// attempt syncs one object and appends its outcome, unless its optional kind proves absent.
func (p *pass) attempt(ctx context.Context, done outcomes, o plannedObject, held bool) outcomes {
	id, gvk := idOf(o.object), gvkOf(o.object)
	seen, err := p.sync(ctx, o.object, held)
	if p.optional.excuses(gvk, err) {
		return done
	}
	if _, namesObject := errors.AsType[*OwnershipError](err); err != nil && !namesObject {
		err = fmt.Errorf("apply %s: %w", id, err)
	}
	return append(done, outcome{
		observation: seen, err: err, id: id, component: o.component,
		workload: phaseOf(o.object) == workloads, optional: p.optional.has(gvk),
	})
}

func (all outcomes) of(component string) outcomes {
	return slices.DeleteFunc(slices.Clone(all), func(o outcome) bool { return o.component != component })
}

// block reports whether something that the workload needs was not applied. If it rolled now, its
// pods would carry the hash of a configuration that they never got.
func (all outcomes) block(workload plannedObject) bool {
	used := configurationOf(workload.object)
	return slices.ContainsFunc(all, func(o outcome) bool {
		needed := o.component == workload.component && !o.workload && !o.optional || slices.Contains(used, o.id)
		return needed && !o.current
	})
}

// statusOf judges a component by its outcomes. Awaited names its dependencies that are not ready.
func statusOf(c plannedComponent, awaited []string, own outcomes) Status {
	var problems []string
	serving, applied, hasWorkload := true, true, false
	for _, o := range own {
		applied = applied && (o.current || o.optional)
		switch {
		case o.err != nil:
			problems = append(problems, o.err.Error())
		case o.live != nil && o.live.GetDeletionTimestamp() != nil && !o.workload:
			problems = append(problems, o.id.String()+" is being deleted")
		case !o.current && len(awaited) == 0:
			problems = append(problems, o.id.String()+" is not applied yet")
		}
		if !o.workload {
			continue
		}
		var h health
		if o.live != nil {
			h = healthOf(o.live)
		}
		if h.problem != "" {
			problems = append(problems, o.id.String()+" "+h.problem)
		}
		serving, hasWorkload = serving && h.ready, true
	}

	switch {
	case c.verdict != nil:
		serving = c.verdict.ready
		if !serving && c.verdict.waitingFor != "" {
			problems = slices.Insert(problems, 0, "waiting for "+c.verdict.waitingFor)
		}
	case !hasWorkload:
		// With nothing of its own to observe, it passes on the state of what it depends on.
		serving = applied && len(awaited) == 0
	}
	settled := serving && applied && len(problems) == 0
	if len(awaited) > 0 {
		problems = slices.Insert(problems, 0, "waiting for "+strings.Join(awaited, ", "))
	}
	return Status{Name: c.name, Ready: serving, Settled: settled, Message: strings.Join(problems, "; ")}
}
