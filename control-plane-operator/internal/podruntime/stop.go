package podruntime

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/shard"
)

// Stop evicts or deletes a member's pod, and with some modes its claim.
func (r Runtime) Stop(ctx context.Context, _ shard.Shard, m observed.Member, how reconcile.StopMode) error {
	if m.Instance == "" {
		return record.ErrStale
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: m.Name, UID: types.UID(m.Instance)}}
	switch how {
	case reconcile.Evict:
		return r.evict(ctx, pod, nil)
	case reconcile.Replace:
		// A deleted claim cannot be had back, so the budget is asked first. The claim lasts as long as the pod.
		if err := r.evict(ctx, pod, []string{metav1.DryRunAll}); err != nil {
			return err
		}
		if err := r.Release(ctx, m.Volume); err != nil {
			return err
		}
		return r.evict(ctx, pod, nil)
	case reconcile.Delete:
		return r.deletePod(ctx, pod)
	case reconcile.Kill:
		// Only with a grace period does the pod stay until kubelet has seen it end.
		return r.deletePod(ctx, pod, client.GracePeriodSeconds(1))
	}
	if how == reconcile.Discard && m.Volume.Name != "" && !m.Ephemeral {
		if err := r.Release(ctx, m.Volume); err != nil {
			return err
		}
	}
	return r.deletePod(ctx, pod, client.GracePeriodSeconds(0))
}

func (r Runtime) deletePod(ctx context.Context, pod *corev1.Pod, options ...client.DeleteOption) error {
	switch err := r.Client.Delete(ctx, pod, append(options, client.Preconditions{UID: &pod.UID})...); {
	case apierrors.IsNotFound(err) || apierrors.IsConflict(err):
		return record.ErrStale
	case err != nil:
		return fmt.Errorf("delete %s: %w", pod.Name, err)
	}
	return nil
}

func (r Runtime) evict(ctx context.Context, pod *corev1.Pod, dryRun []string) error {
	err := r.Client.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}, DryRun: dryRun},
	}, &client.SubResourceCreateOptions{CreateOptions: client.CreateOptions{DryRun: dryRun}})
	switch {
	case apierrors.IsTooManyRequests(err):
		return fmt.Errorf("a disruption budget does not let %s go", pod.Name)
	case err != nil:
		return fmt.Errorf("evict %s: %w", pod.Name, err)
	}
	return nil
}

// Release deletes a claim.
func (r Runtime) Release(ctx context.Context, v observed.Volume) error {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: v.Name}}
	if err := r.Client.Delete(ctx, claim, client.Preconditions{UID: new(types.UID(v.ID))}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete claim %s: %w", v.Name, err)
	}
	return nil
}
