package controller

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/support/component"
)

// The controllers are scaled here and not by the plan, which a refused spec does not have, and which
// waits for moves, upgrades and apiservers. Their templates stay, so no wave of the fleet is involved.

// replicasAnnotation marks a Deployment that the operator has scaled to zero, with the number that it had.
const replicasAnnotation = "shardplane.io/replicas-before-stop"

var controllerNames = []string{kubebin.ControllerManager, kubebin.Scheduler}

// stopControllers scales them to zero while the record holds them, and tells it once they have ended.
func (p *pass) stopControllers(ctx context.Context) error {
	if !p.record.HoldsControllers() {
		return nil
	}
	for _, name := range controllerNames {
		left, err := p.stopController(ctx, name)
		if err != nil {
			return fmt.Errorf("stop %s: %w", name, err)
		}
		p.controllerLeft = cmp.Or(p.controllerLeft, left)
	}
	if p.controllerLeft != "" {
		p.again(5 * time.Second) // nodes are not watched
		return nil
	}
	p.record.NoteControllersStopped()
	return p.store.SaveRecord(ctx, p.record)
}

// stopController names what has yet to end, if anything has.
func (p *pass) stopController(ctx context.Context, name string) (left string, _ error) {
	inPlane, labelled := client.InNamespace(p.hcp.Namespace), client.MatchingLabels{"app": name}
	var d appsv1.Deployment
	switch err := p.env.Live.Get(ctx, client.ObjectKey{Namespace: p.hcp.Namespace, Name: name}, &d); {
	case apierrors.IsNotFound(err):
		// A backup tool may have brought back a ReplicaSet that nothing scales.
		if err := p.env.Client.DeleteAllOf(ctx, &appsv1.ReplicaSet{}, inPlane, labelled); err != nil {
			return "", err
		}
	case err != nil:
		return "", err
	case ptr.Deref(d.Spec.Replicas, 1) > 0:
		patch := client.MergeFrom(d.DeepCopy())
		metav1.SetMetaDataAnnotation(&d.ObjectMeta, replicasAnnotation, fmt.Sprint(ptr.Deref(d.Spec.Replicas, 1)))
		d.Spec.Replicas = new(int32(0))
		return "Deployment " + name, p.env.Client.Patch(ctx, &d, patch)
	case d.Status.ObservedGeneration < d.Generation || d.Status.Replicas > 0:
		return "Deployment " + name, nil
	}
	var pods corev1.PodList
	if err := p.env.Live.List(ctx, &pods, inPlane, labelled); err != nil {
		return "", err
	}
	for _, pod := range podsOf(pods.Items, name) {
		if pod.DeletionTimestamp == nil {
			return "pod " + pod.Name, client.IgnoreNotFound(p.env.Client.Delete(ctx, &pod))
		}
		// On a lost node it stays in the API for good. If it still runs there, it ends with its Lease.
		if lost, err := p.env.NodeLost(ctx, &pod); err != nil || !lost {
			return "pod " + pod.Name, err
		}
	}
	return "", nil
}

// holdControllers keeps the plan from scaling them up again.
func (p *pass) holdControllers(plan *component.Plan) *component.Plan {
	switch {
	case !p.record.HoldsControllers():
		return plan
	case p.controllerLeft != "":
		return plan.Holding(p.controllerLeft+" to end", controllerNames...)
	}
	return plan.Holding("a rebuild or a restore to replace the data", controllerNames...)
}

// startControllers undoes stopControllers. It comes after the plan, which may have a newer template for them.
func (p *pass) startControllers(ctx context.Context) error {
	if p.record.HoldsControllers() {
		return nil
	}
	for _, name := range controllerNames {
		if err := p.startController(ctx, name); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("start %s: %w", name, err)
		}
	}
	return nil
}

func (p *pass) startController(ctx context.Context, name string) error {
	var d appsv1.Deployment
	err := p.env.Client.Get(ctx, client.ObjectKey{Namespace: p.hcp.Namespace, Name: name}, &d)
	if err != nil || !metav1.HasAnnotation(d.ObjectMeta, replicasAnnotation) {
		return err
	}
	patch := client.MergeFromWithOptions(d.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if ptr.Deref(d.Spec.Replicas, 1) == 0 {
		replicas, _ := strconv.ParseInt(d.Annotations[replicasAnnotation], 10, 32)
		d.Spec.Replicas = new(max(int32(replicas), 1))
	}
	delete(d.Annotations, replicasAnnotation)
	return p.env.Client.Patch(ctx, &d, patch)
}
