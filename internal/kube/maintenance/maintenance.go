// Package maintenance is the lock that anyone takes before disturbing a shard's members: one Lease a shard.
//
// The lock keeps two well-meaning parties from each taking a member down. It proves nothing about
// the shard, so a holder must still observe it afresh before each step.
package maintenance

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// Lock is one party's claim on a shard's Lease.
type Lock struct {
	Leases          coordination.LeasesGetter
	Namespace, Name string
	// Holder must differ from that of everyone else who may run at the same time.
	Holder string
}

// ErrBusy means that the Lease did not come free in time.
var ErrBusy = errors.New("other maintenance is under way")

const leaseDuration = 30 * time.Second

// patience must outlast leaseDuration: a candidate counts a dead holder's term from its own first
// read, so one that gave up sooner would never get the Lease.
const patience = 5 * time.Minute

// Hold stands for election, runs work while it leads, and then releases the Lease. The context of
// work ends if the Lease is lost.
func (l Lock) Hold(ctx context.Context, work func(context.Context) error) error {
	election, resign := context.WithCancel(ctx)
	defer resign()
	leading := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: l.Namespace, Name: l.Name},
			Client:     l.Leases,
			LockConfig: resourcelock.ResourceLockConfig{Identity: l.Holder},
		},
		LeaseDuration:   leaseDuration,
		RenewDeadline:   20 * time.Second,
		RetryPeriod:     3 * time.Second,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(ctx context.Context) { leading <- ctx },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	running.Go(func() { elector.Run(election) })
	defer func() {
		resign()
		running.Wait()
	}()
	select {
	case term := <-leading:
		return work(term)
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(patience):
		return fmt.Errorf("%w: Lease %s is held by %q", ErrBusy, l.Name, elector.GetLeader())
	}
}
