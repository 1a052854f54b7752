package stateful

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// While a set is being re-created, its pods and revisions have the plan's owner as a second owner.
// So they go if that owner is deleted meanwhile, and stay if the garbage collector overlooks one
// when it orphans them. The reference names no controller, which lets the new set adopt them.

// ownerEdit is an item of a strategic merge patch. It leaves alone the references that the garbage
// collector and the StatefulSet controller edit at the same time.
type ownerEdit struct {
	APIVersion string    `json:"apiVersion,omitempty"`
	Kind       string    `json:"kind,omitempty"`
	Name       string    `json:"name,omitempty"`
	UID        types.UID `json:"uid"`
	Directive  string    `json:"$patch,omitempty"`
}

func isFostered(t target, obj metav1.Object) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == t.Owner.UID })
}

func foster(ctx context.Context, t target, set *appsv1.StatefulSet, replicas []replica) error {
	edit := ownerEdit{APIVersion: t.Owner.APIVersion, Kind: t.Owner.Kind, Name: t.Owner.Name, UID: t.Owner.UID}
	return editOwners(ctx, t, set, replicas, edit, func(obj metav1.Object) bool { return !isFostered(t, obj) })
}

// unfoster leaves to set what it has adopted. Otherwise its deletion would not stop its pods.
func unfoster(ctx context.Context, t target, set *appsv1.StatefulSet, replicas []replica) error {
	edit := ownerEdit{UID: t.Owner.UID, Directive: "delete"}
	return editOwners(ctx, t, set, replicas, edit, func(obj metav1.Object) bool { return isFostered(t, obj) && metav1.IsControlledBy(obj, set) })
}

// editOwners takes the pods last, as they are what tells a later pass that work remains.
func editOwners(ctx context.Context, t target, set *appsv1.StatefulSet, replicas []replica, edit ownerEdit, needs func(metav1.Object) bool) error {
	revisions, err := listRevisions(ctx, t.Live, set)
	if err != nil {
		return err
	}
	var dependents []client.Object
	for i := range revisions {
		dependents = append(dependents, &revisions[i])
	}
	for _, r := range replicas {
		dependents = append(dependents, r.DeepCopy())
	}
	item, err := json.Marshal(edit)
	if err != nil {
		return err
	}
	for _, obj := range dependents {
		if !needs(obj) {
			continue
		}
		patch := fmt.Appendf(nil, `{"metadata":{"ownerReferences":[%s]}}`, item)
		if err := t.Client.Patch(ctx, obj, client.RawPatch(types.StrategicMergePatchType, patch)); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("change the owners of %s: %w", obj.GetName(), err)
		}
	}
	return nil
}
