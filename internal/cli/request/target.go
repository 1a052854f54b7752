// Package request makes the commands' requests of a plane, wherever that runs.
//
// It changes a plane only by annotating it, as Git could, and reads the answer in its status.
package request

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/cli/diagnose"
	"github.com/shardplane/shardplane/internal/cli/etcdctl"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/runbook"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
	"github.com/shardplane/shardplane/support/shard"
)

// Target is where a plane is found: in a cluster, or in a directory.
type Target interface {
	// Name is the plane's.
	Name() string
	// Get returns the spec, with the requests as its annotations, and the status.
	Get(ctx context.Context) (*v1alpha1.HostedControlPlane, error)
	// Annotate adds to the annotations, all at once and durably.
	Annotate(ctx context.Context, annotations map[string]string) error
	Record(ctx context.Context) (*record.Record, error)

	// Etcd returns the way to a shard's members, whatever their state.
	Etcd(ctx context.Context, s shard.Shard) (etcdctl.Shard, error)
	// Admin returns the way to an apiserver, once workers can reach one too.
	Admin(ctx context.Context) (_ *rest.Config, hangUp func(), _ error)
	// Kubeconfig returns the administrator's, and Keys reads all of the plane's items.
	Kubeconfig(ctx context.Context) ([]byte, error)
	Keys() credentials.Getter
	// Certify returns the answer to a request for a client certificate.
	Certify(ctx context.Context, request v1alpha1.KubeconfigRequestSpec) (v1alpha1.KubeconfigRequestStatus, error)
	// TakeBackup takes one in this process.
	TakeBackup(ctx context.Context, run record.BackupRun, step func(string)) (*v1alpha1.BackupOutcome, error)
	Diagnose(ctx context.Context, into *diagnose.Bundle) error
	// Arguments name it on the command line.
	Arguments() runbook.Target
}

// Local is a Target whose plane runs on this machine.
type Local interface {
	Target
	// Processes are those that run.
	Processes() []status.Process
	DataDir(s shard.Shard, member string) string
}

// ErrUnmanaged is for a Target that cannot reach an etcd which someone else runs.
var ErrUnmanaged = errors.New("the plane's etcd is unmanaged, so no port-forward reaches it")

// ErrNoRecord means that nothing has been made for a plane, or that its record is lost.
var ErrNoRecord = errors.New("the plane has no record")

// ErrHibernated answers a request that needs a running plane.
var ErrHibernated = errors.New("the plane is hibernated; remove spec.hibernated first")

// Plane is a plane at some Target.
type Plane struct{ Target }

func (p Plane) isLocal() bool {
	_, local := p.Target.(Local)
	return local
}

// reconciler names what answers the requests.
func (p Plane) reconciler() string {
	if p.isLocal() {
		return "the supervisor"
	}
	return "the operator"
}

// Reported returns what the status says of a shard, or nil.
func Reported(hcp *v1alpha1.HostedControlPlane, name string) *v1alpha1.ShardStatus {
	if i := slices.IndexFunc(hcp.Status.Shards, func(s v1alpha1.ShardStatus) bool { return s.Name == name }); i >= 0 {
		return &hcp.Status.Shards[i]
	}
	return nil
}

// NotStarted is the error for a shard that the status does not know.
func (p Plane) NotStarted(shard string) error {
	return fmt.Errorf("shard %s has not been started; %s says why", shard, p.Arguments().Command("status"))
}

// shards are the record's, which no edit of the spec hides. Where that is lost, the spec and the status stand in.
func (p Plane) shards(ctx context.Context, hcp *v1alpha1.HostedControlPlane) (shards []record.Shard) {
	if rec, err := p.Record(ctx); err == nil && rec.Owner.Name == hcp.Name {
		return rec.Shards
	}
	for _, s := range record.New(record.Owner{}, &hcp.Spec, time.Time{}).Shards {
		if told := Reported(hcp, s.Name); told != nil {
			s.Replicas, s.Generation = told.Replicas, int(told.Generation)
			shards = append(shards, s)
		}
	}
	return shards
}

// shard returns the named one, or an error that lists those that there are.
func (p Plane) shard(ctx context.Context, hcp *v1alpha1.HostedControlPlane, name string) (shard.Shard, error) {
	var names []string
	for _, s := range p.shards(ctx, hcp) {
		if s.Name == name {
			return s.Built(), nil
		}
		names = append(names, s.Name)
	}
	wanted := shard.FromSpec(&hcp.Spec)
	if slices.ContainsFunc(wanted, func(s shard.Shard) bool { return s.Name == name }) {
		return shard.Shard{}, p.NotStarted(name)
	}
	if names == nil {
		for _, s := range wanted {
			names = append(names, s.Name)
		}
	}
	return shard.Shard{}, fmt.Errorf("plane %s has no shard %q; its shards are %s", hcp.Name, name, strings.Join(names, ", "))
}

func condition(hcp *v1alpha1.HostedControlPlane, kind string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(hcp.Status.Conditions, kind), metav1.Condition{})
}

// offline returns an error for a local plane that no supervisor runs.
func offline(hcp *v1alpha1.HostedControlPlane) error {
	if c := condition(hcp, v1alpha1.ConditionAvailable); c.Reason == conditions.ReasonStopped || c.Reason == conditions.ReasonSupervisorGone {
		return errors.New(c.Message)
	}
	return nil
}
