package stateful

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/support/component"
)

const claimKind = "PersistentVolumeClaim"

// claimKeeper brings existing claims as near to their templates as it can without losing data.
type claimKeeper struct {
	client   client.Client
	live     client.Reader
	report   func(component.Change)
	readOnly bool
	// onDelete leaves every deletion to whoever restarts the set's pods.
	onDelete bool
}

func keeperFor[T client.Object](t component.Target[T]) claimKeeper {
	return claimKeeper{client: t.Client, live: t.Live, report: t.Report, readOnly: t.Held || !t.Current}
}

// tendClaims looks after the claims that the set generates, and returns a sentence for each that is amiss.
func tendClaims(ctx context.Context, t target, replicas []replica) ([]string, error) {
	var problems []string
	var errs []error
	keeper := keeperFor(t)
	keeper.onDelete = strategyOf(t.Wanted).Type == OnDelete
	for index := range size(t.Wanted) {
		for i := range t.Wanted.Spec.VolumeClaimTemplates {
			template := &t.Wanted.Spec.VolumeClaimTemplates[i]
			key := client.ObjectKey{Namespace: t.Wanted.Namespace, Name: template.Name + "-" + podName(t.Wanted, index)}
			var pod *corev1.Pod
			if user := slices.IndexFunc(replicas, func(r replica) bool { return r.mounts(key.Name) }); user >= 0 {
				pod = replicas[user].Pod
			}
			problem, err := keeper.tendGenerated(ctx, template, key, pod)
			if err != nil {
				errs = append(errs, fmt.Errorf("%s/%s: %w", claimKind, key.Name, err))
			} else if problem != "" {
				problems = append(problems, fmt.Sprintf("%s/%s %s", claimKind, key.Name, problem))
			}
		}
	}
	return problems, errors.Join(errs...)
}

func (k claimKeeper) tendGenerated(ctx context.Context, template *corev1.PersistentVolumeClaim, key client.ObjectKey, pod *corev1.Pod) (string, error) {
	claim, used := &corev1.PersistentVolumeClaim{}, pod != nil
	err := k.client.Get(ctx, key, claim)
	if apierrors.IsNotFound(err) && used {
		// The cache does not see a claim that was there first, until it has our labels.
		if err = k.live.Get(ctx, key, claim); apierrors.IsNotFound(err) {
			return "does not exist", ignoreStale(k.deleteUnscheduled(ctx, pod))
		}
	}
	if err != nil {
		return "", client.IgnoreNotFound(err)
	}
	// The volume a-b of the set c, and the volume a of the set b-c, make claims of the same name.
	if id := claim.Labels[StorageIDLabel]; id != "" && id != template.Labels[StorageIDLabel] {
		return fmt.Sprintf("belongs to StatefulSet/%s; give the volume another name", id), nil
	}
	if merged := labels.Merge(claim.Labels, template.Labels); used && !k.readOnly && !labels.Equals(merged, claim.Labels) {
		if err := k.patch(ctx, claim, func() { claim.Labels = merged }); err != nil {
			return "", ignoreStale(err)
		}
	}
	if abandoned(template, claim) {
		if class, err := k.classOf(ctx, claim); err != nil {
			return "", err
		} else if class == nil {
			return k.replaceStranded(ctx, claim, pod)
		}
	}
	health, err := component.ClaimHealth(ctx, k.client, claim)
	if err != nil {
		return "", err
	}
	return k.fit(ctx, template, claim, health)
}

// fit expands the claim if that is called for, and returns all that is wrong with it.
func (k claimKeeper) fit(ctx context.Context, template, claim *corev1.PersistentVolumeClaim, health component.Health) (string, error) {
	if claim.DeletionTimestamp != nil || claim.Status.Phase == corev1.ClaimLost || FitOf(template, claim, nil) == Fits {
		return health.Problem, nil
	}
	class, err := k.classOf(ctx, claim)
	if err != nil {
		return health.Problem, err
	}
	fit, problem := explainFit(template, claim, class)
	switch {
	case fit == Replace:
		return problem + "; only a new claim can change that", nil
	case health.Problem != "":
		return health.Problem, nil
	case fit != Expandable || k.readOnly || claim.Status.Phase != corev1.ClaimBound:
		return problem, nil
	}
	err = k.patch(ctx, claim, func() {
		claim.Spec.Resources.Requests[corev1.ResourceStorage] = *template.Spec.Resources.Requests.Storage()
	})
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) { // by a quota, for one
		return "cannot be expanded: " + brief(err.Error()), nil
	}
	return problem, ignoreStale(err)
}

func (k claimKeeper) classOf(ctx context.Context, claim *corev1.PersistentVolumeClaim) (*storagev1.StorageClass, error) {
	name := claim.Spec.StorageClassName
	if name == nil || *name == "" {
		return nil, nil
	}
	class := &storagev1.StorageClass{}
	if err := k.client.Get(ctx, client.ObjectKey{Name: *name}, class); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return class, nil
}

func (k claimKeeper) patch(ctx context.Context, claim *corev1.PersistentVolumeClaim, edit func()) error {
	patch := client.MergeFromWithOptions(claim.DeepCopy(), client.MergeFromWithOptimisticLock{})
	edit()
	err := k.client.Patch(ctx, claim, patch)
	if err == nil {
		k.report(component.Change{Kind: claimKind, Name: claim.Name, Action: component.Configured})
	}
	return err
}

// ignoreStale passes over a write that was decided on an old view. The change that outdated the
// view also brings the next pass.
func ignoreStale(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

func isShared(claim *corev1.PersistentVolumeClaim) bool { return claim.Labels[StorageIDLabel] != "" }

// keepSharedClaim leaves size and class to tendSharedClaim. An apply that the server refused would
// hold back every change to the StatefulSet.
func keepSharedClaim(wanted, found *corev1.PersistentVolumeClaim) {
	if !isShared(wanted) {
		return
	}
	wanted.Spec.Resources, wanted.Spec.AccessModes = found.Spec.Resources, found.Spec.AccessModes
	wanted.Spec.StorageClassName = found.Spec.StorageClassName
}

func tendSharedClaim(ctx context.Context, t component.Target[*corev1.PersistentVolumeClaim], health component.Health) (component.Health, error) {
	var err error
	if t.Found != nil && isShared(t.Wanted) {
		health.Problem, err = keeperFor(t).fit(ctx, t.Wanted, t.Found.DeepCopy(), health)
	}
	return health, err
}
