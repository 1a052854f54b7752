package controller

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	controlplanev1 "github.com/shardplane/shardplane/api/clusterapi/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// delete has the operator delete the plane, and then lets the control plane go. Its Secrets go with that.
func (p *pass) delete(ctx context.Context) (gone bool, _ error) {
	if !controllerutil.ContainsFinalizer(p.controlPlane, finalizer) {
		return true, nil
	}
	if p.plane != nil {
		return false, p.deletePlane(ctx)
	}
	if err := p.deleteNamespace(ctx); err != nil {
		return false, err
	}
	return true, client.IgnoreNotFound(p.edit(ctx, func(c *controlplanev1.ShardplaneControlPlane) { controllerutil.RemoveFinalizer(c, finalizer) }))
}

// deletePlane first passes on the policy, which may have been edited a moment ago, or beside a field that was refused.
func (p *pass) deletePlane(ctx context.Context) error {
	if policy := p.controlPlane.Spec.Plane.DeletionPolicy; policy != p.plane.Spec.DeletionPolicy {
		p.plane.Spec.DeletionPolicy = policy
		if err := p.client.Update(ctx, p.plane); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	if p.plane.DeletionTimestamp != nil {
		return nil
	}
	return client.IgnoreNotFound(p.client.Delete(ctx, p.plane))
}

// deleteNamespace leaves one that still has data, whichever plane that is from.
func (p *pass) deleteNamespace(ctx context.Context) error {
	name, namespace := planeKey(p.controlPlane).Namespace, &corev1.Namespace{}
	if err := p.client.Get(ctx, client.ObjectKey{Name: name}, namespace); err != nil || namespace.Annotations[ownerAnnotation] != ownerOf(p.controlPlane) {
		return client.IgnoreNotFound(err)
	}
	var claims corev1.PersistentVolumeClaimList
	recordErr := p.client.Get(ctx, client.ObjectKey{Namespace: name, Name: record.ConfigMapName}, &corev1.ConfigMap{})
	if err := errors.Join(client.IgnoreNotFound(recordErr), p.client.List(ctx, &claims, client.InNamespace(name))); err != nil {
		return err
	}
	if !apierrors.IsNotFound(recordErr) || slices.ContainsFunc(claims.Items, func(c corev1.PersistentVolumeClaim) bool { return c.DeletionTimestamp == nil }) {
		return nil
	}
	return client.IgnoreNotFound(p.client.Delete(ctx, namespace))
}
