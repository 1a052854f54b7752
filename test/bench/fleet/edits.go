package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/delay"
)

const (
	editsASide = 20
	editEvery  = 2 * time.Second
)

// edits is what was measured of the largest fleet at the end.
type edits struct {
	broken         int
	calm, troubled []time.Duration
	peakMiB        float64
	writesWhenDue  int
}

func (f *fleet) measureEdits(ctx context.Context) (e edits, err error) {
	ctx, heal := context.WithCancel(ctx)
	defer heal()
	if e.writesWhenDue, err = f.writesWhenDue(ctx); err != nil {
		return e, err
	}
	progress("editing planes")
	if e.calm, err = f.editSome(ctx, "calm"); err != nil {
		return e, err
	}
	e.broken = min(100, f.size/2)
	progress("breaking %d planes", e.broken)
	if err := f.afflict(ctx, e.broken); err != nil {
		return e, err
	}
	if err := f.await(ctx, "seen to be broken", e.broken, func(hcp *v1alpha1.HostedControlPlane) bool {
		return f.faults.of(hcp.Namespace) != sound && !settled(hcp)
	}); err != nil {
		return e, err
	}
	go f.profile(ctx, "broken", "profile?seconds=30")
	if e.troubled, err = f.editSome(ctx, "troubled"); err != nil {
		return e, err
	}
	u, err := f.operator.usage(ctx)
	e.peakMiB = u.peakMiB
	return e, err
}

// editSome times each edit from before its request until a watch shows it in the scheduler's Deployment.
func (f *fleet) editSome(ctx context.Context, round string) (took []time.Duration, _ error) {
	for i := range editsASide {
		namespace, value := namespaceOf(f.size-1-i%(f.size/2)), fmt.Sprint(round, i)
		hcp := &v1alpha1.HostedControlPlane{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: f.plane.Name}}
		patch := fmt.Appendf(nil, `{"spec":{"components":{"kubeScheduler":{"annotations":{"example.com/edit":%q}}}}}`, value)
		began := time.Now()
		if err := f.management.live.Patch(ctx, hcp, client.RawPatch(types.MergePatchType, patch), client.FieldValidation("Strict")); err != nil {
			return nil, err
		}
		err := wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
			var d appsv1.Deployment
			err := f.management.cached.Get(ctx, client.ObjectKey{Namespace: namespace, Name: kubebin.Scheduler}, &d, client.UnsafeDisableDeepCopy)
			return d.Spec.Template.Annotations["example.com/edit"] == value, err
		})
		took = append(took, time.Since(began))
		delay.Sleep(ctx, editEvery-took[i])
		if err = errors.Join(err, context.Cause(ctx)); err != nil {
			return nil, fmt.Errorf("%s: %w", namespace, err)
		}
	}
	return took, nil
}
