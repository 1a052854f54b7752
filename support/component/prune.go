package component

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// fate is what became of an object that is no longer wanted.
type fate int

const (
	lingering fate = iota // it may still exist, and must be looked at again
	vanished
	spared
)

// prune deletes what the inventory lists and the plan does not. It passes over the unfinished
// components, whose old pods may still need those objects.
func (p *pass) prune(ctx context.Context, plan *Plan, unfinished sets.Set[string]) error {
	surplus := maps.Clone(p.inventory.entries)
	for _, o := range plan.objects {
		delete(surplus, idOf(o.object))
	}
	if len(surplus) == 0 {
		return nil
	}
	var errs []error
	fates := map[objectID]fate{}
	for _, id := range surplus.sortedIDs() {
		if e := surplus[id]; !unfinished.Has(e.Component) {
			f, err := p.pruneOne(ctx, id, e)
			if err != nil {
				errs = append(errs, fmt.Errorf("component %s: prune %s: %w", e.Component, id, err))
			}
			fates[id] = f
		}
	}

	var newlyKept []objectID
	err := p.editInventory(ctx, func(all entries) {
		newlyKept = nil
		for _, id := range all.sortedIDs() {
			if e := all[id]; fates[id] == vanished {
				delete(all, id)
			} else if fates[id] == spared && !e.Kept {
				e.Kept = true
				all[id], newlyKept = e, append(newlyKept, id)
			}
		}
	})
	if err == nil {
		for _, id := range newlyKept {
			p.report(id, Kept)
		}
	}
	return errors.Join(append(errs, err)...)
}

func (p *pass) pruneOne(ctx context.Context, id objectID, e entry) (fate, error) {
	holdsData := func(live client.Object) bool {
		return outlivesOwner(id.kind, live) || id.kind == secretKind || e.Stateful && id.kind == statefulSetKind
	}
	// A kept object may stay for years, which must not cost a request on every pass.
	if e.Kept && p.client.Scheme().Recognizes(e.gvk()) && !p.optional.isAbsent(e.gvk()) {
		if cached, err := p.read(ctx, p.client, e.gvk(), id); err == nil && cached != nil && holdsData(cached) {
			return spared, nil
		}
	}
	return p.remove(ctx, id, e, holdsData, e.Stateful)
}

// remove deletes the object of an entry, unless spare says to leave it.
func (p *pass) remove(ctx context.Context, id objectID, e entry, spare func(client.Object) bool, keepOrphans bool) (fate, error) {
	live, err := p.read(ctx, p.live, e.gvk(), id)
	switch {
	case err != nil && !meta.IsNoMatchError(err):
		return lingering, err
	case live == nil:
		return p.removeOrphans(ctx, e, keepOrphans)
	case !p.isOurs(live), p.isPlannedElsewhere(id, live):
		return vanished, nil
	case live.GetDeletionTimestamp() != nil:
		return lingering, nil
	case spare(live):
		// It may have been marked to keep after it got its owner reference.
		if outlivesOwner(id.kind, live) {
			err = p.release(ctx, live, true)
		}
		return spared, err
	}

	if err := p.delete(ctx, live); err != nil {
		return lingering, err
	}
	p.report(id, Deleted)
	// A finalizer can hold the object.
	if live, err = p.read(ctx, p.live, e.gvk(), id); err != nil || live != nil {
		return lingering, err
	}
	// It may have gone before it was the only owner of what its predecessor left.
	return p.removeOrphans(ctx, e, false)
}

// isPlannedElsewhere finds an object of no namespace, to which the plan now gives another than before. The server ignores both.
func (p *pass) isPlannedElsewhere(id objectID, live client.Object) bool {
	for planned := range p.inventory.planned {
		if live.GetNamespace() == "" && planned.kind == id.kind && planned.name == id.name {
			return true
		}
	}
	return false
}

func (p *pass) delete(ctx context.Context, live client.Object) error {
	sameObject := client.Preconditions{UID: ptr.To(live.GetUID())}
	return client.IgnoreNotFound(p.client.Delete(ctx, live, sameObject, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

func (p *pass) deleteAll(ctx context.Context) (bool, error) {
	err := p.loadInventory(ctx, true)
	if _, foreign := errors.AsType[*OwnershipError](err); foreign {
		return true, nil // we never had an inventory, so we never made anything
	}
	stored := p.inventory.stored
	if err != nil || stored == nil {
		return err == nil, err
	}
	// There is no plan here, but the inventory carries the labels of the last one.
	p.labels = maps.Clone(stored.GetLabels())
	delete(p.labels, Label)

	var errs []error
	gone := true
	for _, id := range p.inventory.entries.sortedIDs() {
		f, err := p.remove(ctx, id, p.inventory.entries[id], func(live client.Object) bool { return outlivesOwner(id.kind, live) }, false)
		if err != nil {
			errs = append(errs, fmt.Errorf("delete %s: %w", id, err))
		}
		gone = gone && f != lingering
	}
	if len(errs) > 0 || !gone {
		return false, errors.Join(errs...)
	}
	if err := p.delete(ctx, stored); err != nil {
		return false, fmt.Errorf("delete the inventory %s: %w", p.inventoryID, err)
	}
	return true, nil
}
