package component

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// OwnershipError says that a name which the plan needs is taken by somebody else's object.
type OwnershipError struct {
	Kind, Name string
	// Controller is the object's controller. It is nil if the object has none.
	Controller *metav1.OwnerReference
	// clusterWide is true for a ClusterEngine, where the object may be one that holds data, such as a CRD.
	clusterWide bool
}

func (e *OwnershipError) Error() string {
	whose := "was made by someone else"
	if e.Controller != nil {
		whose = fmt.Sprintf("belongs to %s/%s", e.Controller.Kind, e.Controller.Name)
	}
	cure := "delete it or use another namespace"
	if e.clusterWide {
		cure = "leave it out, or give it the plan's labels to hand it over"
	}
	return fmt.Sprintf("%s/%s already exists and %s; %s", e.Kind, e.Name, whose, cure)
}

// isOurs reports whether the engine may change or delete live. Beside the owner's objects, that is
// what a restore from a backup leaves: our labels, and no controller or the owner's former self.
func (p *pass) isOurs(live client.Object) bool {
	controller := metav1.GetControllerOf(live)
	if controller != nil && controller.UID == p.owner.UID {
		return true
	}
	have := labels.Set(live.GetLabels())
	labelled := have.Has(Label) && labels.SelectorFromValidatedSet(p.labels).Matches(have)
	return labelled && (controller == nil || p.namesOwner(*controller))
}

// namesOwner reports whether ref points to the owner or to an earlier object of its name.
func (p *pass) namesOwner(ref metav1.OwnerReference) bool {
	kind := func(r metav1.OwnerReference) schema.GroupKind {
		return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind()
	}
	return ref.Name == p.owner.Name && kind(ref) == kind(p.owner)
}

// release removes references to the owner's former selves, and if it is to outlive the owner, to
// the owner too. An apply cannot: a restored reference has another field manager.
func (p *pass) release(ctx context.Context, live client.Object, outlive bool) error {
	refs := slices.DeleteFunc(slices.Clone(live.GetOwnerReferences()), func(ref metav1.OwnerReference) bool {
		return p.namesOwner(ref) && (outlive || ref.UID != p.owner.UID)
	})
	if len(refs) == len(live.GetOwnerReferences()) {
		return nil
	}
	patch := client.MergeFromWithOptions(live.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	live.SetOwnerReferences(refs)
	return p.client.Patch(ctx, live, patch, client.FieldOwner(p.manager))
}

// dismissCopiers ends the claim of whoever imported or restored live, which would keep each field
// that the plan drops. A copier is known by holding our label. What it alone brought stays, unowned.
func (p *pass) dismissCopiers(ctx context.Context, live client.Object) error {
	entries := slices.DeleteFunc(slices.Clone(live.GetManagedFields()), func(entry metav1.ManagedFieldsEntry) bool {
		_, holdsLabel := fieldsOf(entry)["f:metadata"]["f:labels"]["f:"+Label]
		return holdsLabel && !isApplyOf(p.manager, entry)
	})
	// Before our first apply there is nothing to drop, and the server would invent an owner for all.
	if len(entries) == len(live.GetManagedFields()) || appliedFields(live, p.manager) == nil {
		return nil
	}
	patch := client.MergeFromWithOptions(live.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	live.SetManagedFields(entries)
	return p.client.Patch(ctx, live, patch, client.FieldOwner(p.manager))
}

// outlivesOwner reports whether obj must survive even the deletion of its owner.
func outlivesOwner(kind schema.GroupKind, obj client.Object) bool {
	return slices.Contains([]schema.GroupKind{claimKind, volumeKind, namespaceKind, crdKind}, kind) || obj.GetAnnotations()[KeepAnnotation] == "true"
}
