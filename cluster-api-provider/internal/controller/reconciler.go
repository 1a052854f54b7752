// Package controller keeps a HostedControlPlane for each ShardplaneControlPlane, and tells Cluster API how that stands.
//
// It decides nothing about a plane: the operator does. It never waits for a Cluster's infrastructure, and
// never reads or writes that, so any provider of it will do.
package controller

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	controlplanev1 "github.com/shardplane/shardplane/api/clusterapi/v1alpha1"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
)

const (
	finalizer = "controlplane.cluster.x-k8s.io/shardplane"
	// resync is how long an edit to a Secret takes to be copied or undone.
	resync = time.Minute

	blockMoveAnnotation = "clusterctl.cluster.x-k8s.io/block-move"
	movedAnnotation     = "clusterctl.cluster.x-k8s.io/delete-for-move"
	moveBlocked         = "clusterctl move is blocked, because it carries no etcd volume and would leave the Cluster empty; relocate it with a backup"
)

type reconciler struct {
	client client.Client
	live   client.Reader
}

// pass is one reconciliation of one control plane.
type pass struct {
	reconciler
	controlPlane *controlplanev1.ShardplaneControlPlane
	facts
}

func (r reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	p := &pass{reconciler: r, controlPlane: &controlplanev1.ShardplaneControlPlane{}}
	if err := r.client.Get(ctx, req.NamespacedName, p.controlPlane); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := errors.Join(p.readCluster(ctx), p.readPlane(ctx)); err != nil {
		return ctrl.Result{}, err
	}
	again := wait.Jitter(resync, 0.2)
	switch {
	case p.paused:
	case p.controlPlane.DeletionTimestamp != nil:
		var gone bool
		if gone, p.failure = p.delete(ctx); gone {
			return ctrl.Result{}, p.failure
		}
		again = 5 * time.Second
	case p.cluster != nil:
		p.failure = p.converge(ctx)
	}
	if apierrors.IsConflict(p.failure) {
		return ctrl.Result{RequeueAfter: time.Second}, nil
	}
	if status := statusOf(p.controlPlane, p.facts); !equality.Semantic.DeepEqual(status, p.controlPlane.Status) {
		p.controlPlane.Status = status
		if err := r.client.Status().Update(ctx, p.controlPlane); apierrors.IsConflict(err) {
			return ctrl.Result{RequeueAfter: time.Second}, nil
		} else if client.IgnoreNotFound(err) != nil {
			return ctrl.Result{}, err
		}
	}
	if p.failure != nil && !apierrors.IsInvalid(p.failure) { // that one lasts until an edit
		return ctrl.Result{}, p.failure
	}
	return ctrl.Result{RequeueAfter: again}, nil
}

// readCluster finds the Cluster that has adopted the control plane, if one has.
func (p *pass) readCluster(ctx context.Context) error {
	// clusterctl move deletes what it has copied, the paused Cluster too. That must never reach the plane.
	p.paused = metav1.HasAnnotation(p.controlPlane.ObjectMeta, clusterv1.PausedAnnotation) || metav1.HasAnnotation(p.controlPlane.ObjectMeta, movedAnnotation)
	owners := p.controlPlane.OwnerReferences
	i := slices.IndexFunc(owners, func(owner metav1.OwnerReference) bool { return owner.Kind == clusterv1.ClusterKind })
	if i < 0 {
		return nil
	}
	from := client.Reader(p.client)
	if p.controlPlane.DeletionTimestamp != nil {
		from = p.live
	}
	cluster := &clusterv1.Cluster{}
	if err := from.Get(ctx, client.ObjectKey{Namespace: p.controlPlane.Namespace, Name: owners[i].Name}, cluster); err != nil {
		return client.IgnoreNotFound(err)
	}
	p.cluster, p.paused = cluster, p.paused || ptr.Deref(cluster.Spec.Paused, false)
	return nil
}

func (p *pass) converge(ctx context.Context) error {
	if err := p.edit(ctx, p.mark); err != nil {
		return err
	}
	if err := p.keepNamespace(ctx); err != nil {
		return err
	}
	// A plane that runs keeps its Secrets fresh, whatever is wrong with the spec.
	return errors.Join(p.keepSpec(ctx), p.publish(ctx))
}

// keepSpec makes no plane before the Secrets that it needs.
func (p *pass) keepSpec(ctx context.Context) error {
	err := p.copySecrets(ctx)
	if err != nil && p.plane == nil {
		return err
	}
	return errors.Join(err, p.keepPlane(ctx))
}

// mark comes before the plane is made. With the name of its data, a copy of the control plane in another
// management cluster is refused there, and does not start empty.
func (p *pass) mark(controlPlane *controlplanev1.ShardplaneControlPlane) {
	controllerutil.AddFinalizer(controlPlane, finalizer)
	metav1.SetMetaDataAnnotation(&controlPlane.ObjectMeta, blockMoveAnnotation, moveBlocked)
	if p.plane != nil && p.plane.Annotations[kubestore.DataAnnotation] != "" {
		controlPlane.Annotations[kubestore.DataAnnotation] = p.plane.Annotations[kubestore.DataAnnotation]
	}
}

// edit patches the control plane, if change makes a difference.
func (p *pass) edit(ctx context.Context, change func(*controlplanev1.ShardplaneControlPlane)) error {
	edited := p.controlPlane.DeepCopy()
	if change(edited); equality.Semantic.DeepEqual(edited, p.controlPlane) {
		return nil
	}
	if err := p.client.Patch(ctx, edited, client.MergeFromWithOptions(p.controlPlane, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	p.controlPlane = edited
	return nil
}
