package component

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// recreate deletes an object that cannot be updated, if its hook agrees. Otherwise it returns why
// not. No step is recorded: whenever a later pass finds the name free, it creates the object.
func (p *pass) recreate(ctx context.Context, o plannedObject, seen observation, refusal error) (observation, error) {
	replacement := seen.request.DeepCopy()
	replacement.SetUID("")
	// The server validates and admits an object before it finds that the name is taken.
	if err := p.client.Create(ctx, replacement, client.DryRunAll, client.FieldOwner(p.manager)); client.IgnoreAlreadyExists(err) != nil {
		return seen, err
	}
	switch agreed, err := o.hooks.Recreate(ctx, p.target(o, seen, false)); {
	case err != nil:
		return seen, err
	case !agreed:
		return seen, refusal
	}
	sameObject := client.Preconditions{UID: ptr.To(seen.live.GetUID())}
	if err := p.client.Delete(ctx, seen.live, sameObject, client.PropagationPolicy(metav1.DeletePropagationOrphan)); err != nil {
		return seen, err
	}
	p.report(idOf(o.object), Recreating)
	after, err := p.observe(ctx, p.live, o)
	if err != nil {
		return seen, err
	}
	return after, nil
}

// orphansOf lists the pods and revisions that an unfinished re-creation of a vanished object left.
func (p *pass) orphansOf(ctx context.Context, e entry) ([]client.Object, error) {
	var orphans []client.Object
	for _, gvk := range []schema.GroupVersionKind{
		corev1.SchemeGroupVersion.WithKind("Pod"), appsv1.SchemeGroupVersion.WithKind("ControllerRevision"),
	} {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
		if err := p.live.List(ctx, list, client.InNamespace(cmp.Or(p.namespace, e.Namespace)), client.MatchingLabels(p.labels)); err != nil {
			return nil, err
		}
		for i := range list.Items {
			obj := &list.Items[i]
			obj.SetGroupVersionKind(gvk)
			if p.isOrphanOf(e, obj) {
				orphans = append(orphans, obj)
			}
		}
	}
	return orphans, nil
}

func (p *pass) isOrphanOf(e entry, obj client.Object) bool {
	suffix, named := strings.CutPrefix(obj.GetName(), e.Name+"-")
	if !named || strings.Contains(suffix, "-") || obj.GetDeletionTimestamp() != nil {
		return false
	}
	fostered := slices.ContainsFunc(obj.GetOwnerReferences(), p.namesOwner)
	if controller := metav1.GetControllerOf(obj); controller != nil {
		// With a second owner, the garbage collector would only drop the reference to the first.
		return fostered && controller.Kind == e.Kind && controller.Name == e.Name
	}
	// Without labels, only a reference to the owner tells ours from a stranger's.
	return fostered || len(p.labels) > 0
}

// removeOrphans finishes the removal of an object that is gone. Keep leaves them running instead.
func (p *pass) removeOrphans(ctx context.Context, e entry, keep bool) (fate, error) {
	if !e.Recreatable {
		return vanished, nil
	}
	orphans, err := p.orphansOf(ctx, e)
	if err != nil {
		return lingering, fmt.Errorf("look for its orphans: %w", err)
	}
	if keep && len(orphans) > 0 {
		return spared, nil
	}
	var errs []error
	for _, orphan := range orphans {
		id := idOf(orphan)
		if err := p.delete(ctx, orphan); err != nil && !apierrors.IsConflict(err) {
			errs = append(errs, fmt.Errorf("its orphan %s: %w", id, err))
			continue
		}
		p.report(id, Deleted)
	}
	if len(errs) > 0 {
		return lingering, errors.Join(errs...)
	}
	return vanished, nil
}
