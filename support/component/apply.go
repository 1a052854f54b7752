package component

import (
	"cmp"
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
	health             Health
	err                error
}

type outcomes []outcome

func (p *pass) apply(ctx context.Context, plan *Plan) (Report, error) {
	p.labels = plan.labels
	if i := slices.IndexFunc(plan.objects, func(o plannedObject) bool { return idOf(o.object) == p.inventoryID }); i >= 0 {
		return Report{}, fmt.Errorf("component %s: the name of %s is reserved for the inventory", plan.objects[i].component, p.inventoryID)
	}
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
		if c.heldFor != "" {
			awaited = append(awaited, c.heldFor)
		}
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
		if o.workload && !o.current && (o.live != nil || o.err != nil || o.health.Ready) {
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
	seen, err := p.sync(ctx, o, held)
	if p.optional.excuses(gvk, err) {
		return done
	}
	if _, namesObject := errors.AsType[*OwnershipError](err); err != nil && !namesObject {
		err = fmt.Errorf("apply %s: %w", id, err)
	}
	health, healthErr := p.healthOf(ctx, id.kind, seen.live)
	if _, foreign := errors.AsType[*OwnershipError](err); o.hooks.Tend != nil && !foreign && healthErr == nil {
		// After a failure, what was seen of the object is too uncertain to act on.
		health, healthErr = o.hooks.Tend(ctx, p.target(o, seen, held || err != nil), health)
	}
	if err == nil && healthErr != nil {
		err = fmt.Errorf("%s: %w", id, healthErr)
	}
	return append(done, outcome{
		observation: seen, health: health, err: err, id: id, component: o.component,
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
	var problems, notes []string
	var reason Reason
	serving, available, applied, hasWorkload := true, true, true, false
	for _, o := range own {
		applied = applied && (o.current || o.optional)
		switch {
		case o.err != nil:
			problems = append(problems, o.err.Error())
		case !o.current && len(awaited) == 0 && (o.live == nil || o.live.GetDeletionTimestamp() == nil):
			problems = append(problems, o.id.String()+" is not applied yet")
		}
		switch text := o.id.String() + " " + o.health.Problem; {
		case o.health.Problem == "":
		case o.optional && o.current:
			notes = append(notes, text)
		default:
			problems = append(problems, text)
			reason = cmp.Or(reason, o.health.Reason)
		}
		if o.health.Note != "" {
			notes = append(notes, o.id.String()+" "+o.health.Note)
		}
		if o.workload {
			serving, hasWorkload = serving && o.health.Ready, true
		}
		available = available && (o.health.Ready || o.optional)
	}

	switch {
	case c.verdict != nil:
		serving = c.verdict.ready
		if !serving && c.verdict.waitingFor != "" {
			problems = slices.Insert(problems, 0, "waiting for "+c.verdict.waitingFor)
		}
	case !hasWorkload:
		// With no pods of its own to observe, it passes on the state of what it depends on.
		serving = applied && available && len(awaited) == 0
	}
	settled := serving && applied && len(problems) == 0
	if len(awaited) > 0 {
		problems = slices.Insert(problems, 0, "waiting for "+strings.Join(awaited, ", "))
	}
	return Status{Name: c.name, Ready: serving, Settled: settled, Reason: reason, Message: strings.Join(append(problems, notes...), "; ")}
}
