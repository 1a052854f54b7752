package main

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"

	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/kube/maintenance"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/support/shard"
)

// measureSidecars makes the check that each member's sidecar makes every ten minutes, and counts the writes.
func (f *fleet) measureSidecars(ctx context.Context, s *stage) (err error) {
	var checks atomic.Int64
	if err := each(0, f.size, func(i int) error {
		for _, sh := range shard.FromSpec(&f.plane.Spec) {
			for ordinal := range int(sh.Replicas) {
				if err := f.check(ctx, namespaceOf(i), sh, ordinal, defrag.DefaultThresholds); err != nil {
					return err
				}
				checks.Add(1)
			}
		}
		return nil
	}); err != nil {
		return err
	}
	s.sidecarChecks = int(checks.Load())
	s.sidecarWrites, err = f.unwantedWrites("a sidecar")
	return err
}

// writesWhenDue counts those to the shard's Lease of a sidecar that does find work.
func (f *fleet) writesWhenDue(ctx context.Context) (int, error) {
	if err := f.check(ctx, namespaceOf(0), shard.FromSpec(&f.plane.Spec)[0], 0, defrag.Thresholds{}); err != nil {
		return 0, err
	}
	writes, err := f.management.audit.writes()
	return len(writes), err
}

// check goes by the sidecar's rule and takes its Lease under its account, but defragments nothing.
func (f *fleet) check(ctx context.Context, namespace string, s shard.Shard, ordinal int, thresholds defrag.Thresholds) error {
	dial := podnet.Dial(func(ctx context.Context, _ client.ObjectKey, port string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(f.pods.address.String(), port))
	})
	cluster, err := dial.Cluster(ctx, kubestore.Store{Namespace: namespace, Live: f.management.live, Uncached: true}, s, namespace)
	if err != nil {
		return err
	}
	cluster.Members = cluster.Members[ordinal : ordinal+1]
	own := cluster.Observe(ctx)[0]
	if !own.Healthy {
		return fmt.Errorf("%s/%s %s: %s", namespace, own.Name, own.Problem, own.Detail)
	}
	if !thresholds.Due(own) {
		return nil
	}
	account, err := f.management.as(ctx, namespace, s.Names().Workload)
	if err != nil {
		return err
	}
	leases, err := coordination.NewForConfig(account)
	if err != nil {
		return err
	}
	return maintenance.Lock{Leases: leases, Namespace: namespace, Name: s.Names().Lease, Holder: own.Name}.Hold(ctx, func(context.Context) error { return nil })
}
