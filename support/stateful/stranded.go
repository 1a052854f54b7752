package stateful

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/support/component"
)

// abandoned reports whether a claim has never had a volume, and names a class that its template
// does not. One with a data source of its own was made by someone else.
func abandoned(template, claim *corev1.PersistentVolumeClaim) bool {
	class := ptr.Deref(claim.Spec.StorageClassName, "")
	ownSource := claim.Spec.DataSourceRef != nil && template.Spec.DataSource == nil && template.Spec.DataSourceRef == nil
	return claim.DeletionTimestamp == nil && claim.Status.Phase == corev1.ClaimPending && claim.Spec.VolumeName == "" &&
		class != "" && class != ptr.Deref(template.Spec.StorageClassName, "") &&
		!ownSource && equality.Semantic.DeepEqual(claim.Spec.Selector, template.Spec.Selector)
}

// replaceStranded deletes an abandoned claim whose class does not exist, and its pod, so that the
// controller makes both again. Pod is nil if no replica mounts the claim.
func (k claimKeeper) replaceStranded(ctx context.Context, claim *corev1.PersistentVolumeClaim, pod *corev1.Pod) (string, error) {
	problem := fmt.Sprintf("needs the StorageClass %s, which does not exist and is no longer asked for", *claim.Spec.StorageClassName)
	switch {
	case !k.onDelete && k.readOnly:
		return problem, nil
	case k.onDelete && pod == nil:
		return problem + "; it is empty, so delete it", nil
	case k.onDelete, pod != nil && pod.Spec.NodeName != "":
		return problem + "; it is empty, so delete it and then Pod/" + pod.Name, nil
	}
	err := k.delete(ctx, claimKind, claim)
	if err == nil {
		err = k.deleteUnscheduled(ctx, pod)
	}
	return problem + ", so it is being replaced", ignoreStale(err)
}

// deleteUnscheduled makes the controller, which does not watch claims, create those of a pod again.
func (k claimKeeper) deleteUnscheduled(ctx context.Context, pod *corev1.Pod) error {
	if k.readOnly || k.onDelete || pod == nil || pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil {
		return nil
	}
	return k.delete(ctx, "Pod", pod)
}

// delete removes obj only as it was seen.
func (k claimKeeper) delete(ctx context.Context, kind string, obj client.Object) error {
	err := k.client.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())})
	if err == nil {
		k.report(component.Change{Kind: kind, Name: obj.GetName(), Action: component.Deleted})
	}
	return err
}
