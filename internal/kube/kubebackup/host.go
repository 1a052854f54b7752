// Package kubebackup reaches a plane in a cluster for a backup, from its namespace or from the CLI.
package kubebackup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/kube/maintenance"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/runbook"
	"github.com/shardplane/shardplane/support/shard"
)

// Host is the backup.Host of a plane in pods.
type Host struct {
	Name   string
	Store  kubestore.Store
	Leases coordination.LeasesGetter
	// Dial is nil within the plane's namespace.
	Dial podnet.Dial
}

func (h Host) get(ctx context.Context) (*v1alpha1.HostedControlPlane, error) {
	hcp := &v1alpha1.HostedControlPlane{}
	return hcp, h.Store.Live.Get(ctx, client.ObjectKey{Namespace: h.Store.Namespace, Name: h.Name}, hcp)
}

// Describe refuses data that is not this plane's.
func (h Host) Describe(ctx context.Context) (*v1alpha1.HostedControlPlane, *record.Record, error) {
	hcp, err := h.get(ctx)
	if err != nil {
		return nil, nil, err
	}
	rec, err := h.Store.LoadRecord(ctx)
	if err != nil {
		return nil, nil, err
	}
	if rec == nil || rec.Restored() || rec.Owner.UID != string(hcp.UID) {
		return nil, nil, fmt.Errorf("plane %s has no data; %s says why", h.Name, runbook.InCluster(hcp.Namespace, h.Name).Command("status"))
	}
	return hcp, rec.Record, nil
}

// Cluster reads the certificates anew, which a rotation may have changed.
func (h Host) Cluster(ctx context.Context, s shard.Shard) (etcdcluster.Cluster, error) {
	return h.Dial.Cluster(ctx, h.Store, s, h.Store.Namespace)
}

// Hold takes the shard's Lease.
func (h Host) Hold(ctx context.Context, s shard.Shard, work func(context.Context) error) error {
	return maintenance.Lock{Leases: h.Leases, Namespace: h.Store.Namespace, Name: s.Names().Lease, Holder: "backup_" + rand.Text()[:8]}.Hold(ctx, work)
}

// Keys are the plane's Secrets.
func (h Host) Keys() credentials.Getter { return h.Store }

// ServerLeft takes the operator's word.
func (h Host) ServerLeft(ctx context.Context) (string, error) {
	hcp, err := h.get(ctx)
	c := meta.FindStatusCondition(hcp.Status.Conditions, v1alpha1.ConditionAvailable)
	if err == nil && c != nil && c.ObservedGeneration == hcp.Generation && c.Reason == v1alpha1.ReasonQuiesced {
		return "", nil
	}
	return kubebin.APIServer, err
}

// Reachable says why a plane's pods cannot use a location, if they cannot.
func Reachable(l location.Location) error {
	switch {
	case l.Kind == location.Directory:
		return errors.New("a plane in a cluster cannot reach a directory; write s3://BUCKET/PREFIX or pvc://CLAIM")
	case strings.HasPrefix(l.Claim(), "data-etcd"):
		return fmt.Errorf("claim %s is, or could be, an etcd member's; use one of another name", l.Claim())
	}
	return nil
}
