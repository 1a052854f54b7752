package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// fleet is everything that a run has started.
type fleet struct {
	settings
	plane *v1alpha1.HostedControlPlane
	size  int

	work       string
	management *management
	faults     faults
	pods       *standIn
	operator   *operator
	cleanups   []func()
}

func (f *fleet) open(ctx context.Context) (err error) {
	if f.work, err = os.MkdirTemp("", "shardplane-fleet-"); err != nil {
		return err
	}
	f.cleanups = append(f.cleanups, func() { _ = os.RemoveAll(f.work) })
	// Every pod has this loopback address. Their ports are fixed, so each run takes its own.
	address := netip.AddrFrom4([4]byte{127, byte(1 + rand.IntN(254)), byte(rand.IntN(256)), byte(1 + rand.IntN(254))})
	var stop func()
	if f.management, stop, err = startManagement(ctx, f.work); err != nil {
		return fmt.Errorf("the management cluster: %w", err)
	}
	f.cleanups = append(f.cleanups, stop)
	if f.pods, stop, err = startStandIn(ctx, f.work, address, f.management.live, &f.faults); err != nil {
		return fmt.Errorf("the stand-in for pods: %w", err)
	}
	f.cleanups = append(f.cleanups, stop)
	if stop, err = f.management.simulate(ctx, address, &f.faults); err != nil {
		return fmt.Errorf("the simulated controllers: %w", err)
	}
	f.cleanups = append(f.cleanups, stop)
	return f.restartOperator(ctx)
}

func (f *fleet) close() {
	if f.operator != nil {
		_ = f.operator.stop() // the run has its result
	}
	for _, cleanup := range slices.Backward(f.cleanups) {
		cleanup()
	}
}

func namespaceOf(i int) string { return fmt.Sprintf("tenant-%04d", i) }

// each calls do for a range of planes, a few at a time.
func each(from, to int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(8)
	for i := from; i < to; i++ {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

// grow creates all the new planes at once, and returns when the whole fleet has settled.
func (f *fleet) grow(ctx context.Context, size int) error {
	if err := each(f.size, size, func(i int) error {
		hcp := f.plane.DeepCopy()
		hcp.Namespace = namespaceOf(i)
		return errors.Join(f.management.live.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: hcp.Namespace}}), f.management.live.Create(ctx, hcp))
	}); err != nil {
		return err
	}
	f.size = size
	return f.await(ctx, "settled", size, settled)
}

func settled(hcp *v1alpha1.HostedControlPlane) bool {
	c := hcp.Status.Conditions
	return hcp.Status.ObservedGeneration == hcp.Generation && meta.IsStatusConditionTrue(c, v1alpha1.ConditionAvailable) &&
		meta.IsStatusConditionFalse(c, v1alpha1.ConditionProgressing) && meta.IsStatusConditionFalse(c, v1alpha1.ConditionDegraded)
}

// await returns once that many planes are as wanted. It follows their changes, since to look at
// all of them again and again would cost the larger fleet more for each plane.
func (f *fleet) await(ctx context.Context, what string, count int, wanted func(*v1alpha1.HostedControlPlane) bool) error {
	var mu sync.Mutex
	have, others := sets.New[string](), map[string]*v1alpha1.HostedControlPlane{}
	note := func(object any) {
		mu.Lock()
		defer mu.Unlock()
		if hcp := object.(*v1alpha1.HostedControlPlane); wanted(hcp) {
			have.Insert(hcp.Namespace)
			delete(others, hcp.Namespace)
		} else {
			have.Delete(hcp.Namespace)
			others[hcp.Namespace] = hcp
		}
	}
	planes, err := f.management.informers.GetInformer(ctx, &v1alpha1.HostedControlPlane{})
	if err != nil {
		return err
	}
	handler, err := planes.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: note, UpdateFunc: func(_, object any) { note(object) }})
	if err != nil {
		return err
	}
	var laggard *v1alpha1.HostedControlPlane
	err = f.poll(ctx, what, count, func(context.Context) (int, error) {
		mu.Lock()
		defer mu.Unlock()
		for _, laggard = range others {
			break
		}
		return have.Len(), nil
	})
	if err != nil && laggard != nil {
		err = fmt.Errorf("%w; %s has %v", err, laggard.Namespace, laggard.Status.Conditions)
	}
	return errors.Join(err, planes.RemoveEventHandler(handler))
}

// poll returns once count has reached its goal. It gives the operator five seconds a plane, and three minutes more.
func (f *fleet) poll(ctx context.Context, what string, goal int, count func(context.Context) (int, error)) error {
	told := time.Now()
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 3*time.Minute+time.Duration(f.size)*5*time.Second, true, func(ctx context.Context) (bool, error) {
		have, err := count(ctx)
		if time.Since(told) > 30*time.Second {
			told = time.Now()
			progress("%d of %d %s", have, goal, what)
		}
		return have >= goal, errors.Join(err, f.operator.ended())
	})
	if err != nil {
		return fmt.Errorf("wait until %d are %s: %w", goal, what, err)
	}
	return nil
}
