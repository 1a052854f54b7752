package controller

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/etcd"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
)

const finalizer = "shardplane.io/cleanup"

// delete removes what runs, then the data if the spec says so, and then lets the plane go.
func (p *pass) delete(ctx context.Context) (gone bool, err error) {
	if !controllerutil.ContainsFinalizer(p.HCP, finalizer) {
		return true, nil
	}
	p.Facts.Deleting = true
	// Only deleting data needs the record, so a damaged one does not hold up a plane that keeps its data.
	rec, err := p.store.LoadRecord(ctx)
	wipe := p.HCP.Spec.DeletionPolicy == v1alpha1.DeleteData
	if err != nil && wipe {
		return false, err
	}
	if p.owns(rec) {
		p.Forget(p.HCP.Namespace)
	}
	stopped, err := p.stopPods(ctx)
	if err != nil || !stopped {
		p.Again(2 * time.Second)
		return false, err
	}
	// A new plane that never came to serve holds nothing that its source does not.
	if p.owns(rec) && (wipe || rec.Restore != nil && !rec.Restore.InPlace()) {
		if err := p.deleteData(ctx, rec); err != nil {
			return false, err
		}
	}
	return true, client.IgnoreNotFound(p.setFinalizer(ctx, false))
}

func (p *pass) stopPods(ctx context.Context) (stopped bool, err error) {
	if gone, err := p.env.Engine.Delete(ctx, p.HCP); err != nil || !gone {
		return false, err
	}
	pods, err := p.runtime.Pods(ctx, p.env.Client)
	return len(pods) == 0, err
}

// deleteData takes the record last, so that a crash on the way leaves the list of what remains.
func (p *pass) deleteData(ctx context.Context, rec *kubestore.Record) error {
	var objects []client.Object
	for _, s := range rec.Generations() {
		for _, name := range etcd.Claims(s.Built()) {
			objects = append(objects, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: p.HCP.Namespace, Name: name}})
		}
	}
	var secrets corev1.SecretList
	var bundles corev1.ConfigMapList
	ours := []client.ListOption{client.InNamespace(p.HCP.Namespace), kubestore.CredentialLabels()}
	if err := errors.Join(p.env.Live.List(ctx, &secrets, ours...), p.env.Live.List(ctx, &bundles, ours...)); err != nil {
		return err
	}
	for i := range secrets.Items {
		objects = append(objects, &secrets.Items[i])
	}
	for i := range bundles.Items {
		objects = append(objects, &bundles.Items[i])
	}
	for _, object := range append(objects, kubestore.RecordCopy(p.HCP.Namespace), rec.Object) {
		if err := p.env.Client.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (p *pass) setFinalizer(ctx context.Context, present bool) error {
	if controllerutil.ContainsFinalizer(p.HCP, finalizer) == present {
		return nil
	}
	patch := client.MergeFromWithOptions(p.HCP.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if present {
		controllerutil.AddFinalizer(p.HCP, finalizer)
	} else {
		controllerutil.RemoveFinalizer(p.HCP, finalizer)
	}
	return p.env.Client.Patch(ctx, p.HCP, patch)
}
