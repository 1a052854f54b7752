// Package tend holds the operator's jobs on a live plane: looking at each shard, restarting and
// defragmenting its members, and configuring the hosted API. Package background runs them.
package tend

import (
	"context"
	"crypto/tls"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/etcdcluster"
	"github.com/shardplane/shardplane/internal/maintenance"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/podnet"
	"github.com/shardplane/shardplane/internal/record"
	"github.com/shardplane/shardplane/support/shard"
)

// How soon a job looks again. A change to a pod brings the next look forward.
const (
	whileChanging = 2 * time.Second
	whileFailing  = 15 * time.Second
	whileSettled  = time.Minute
)

// Env is what every job needs of the management cluster.
type Env struct {
	// Client reads from the cache, Live from the API.
	Client client.Client
	Live   client.Reader
	Leases coordination.LeasesGetter
	Dial   podnet.Dial
	// Holder is this process's name in a Lease.
	Holder string
	// RestartTimeout is how long a restarted member has to come back.
	RestartTimeout time.Duration
}

// Shard is one managed shard of one plane.
type Shard struct {
	*Env
	Namespace string
	Shard     shard.Shard
	Identity  record.Identity
	TLS       *tls.Config
	// Event records an Event on the plane.
	Event func(kind, reason, message string)
}

func (s Shard) cluster() etcdcluster.Cluster {
	return etcdcluster.Cluster{Members: plane.PodMembers(s.Shard, s.Namespace), TLS: s.TLS, Dial: s.Dial.Members(s.Namespace)}
}

func (s Shard) lock(purpose string) maintenance.Lock {
	return maintenance.Lock{Leases: s.Leases, Namespace: s.Namespace, Name: s.Shard.Names().Lease, Holder: s.Holder + "/" + purpose}
}

// Workload is a shard's StatefulSet and its pods.
type Workload struct {
	// Set is nil when there is none.
	Set *appsv1.StatefulSet
	// Pods has an entry for each member, nil for one that has no pod.
	Pods []*corev1.Pod
}

// ReadWorkload reads a shard's StatefulSet and pods.
func ReadWorkload(ctx context.Context, from client.Reader, namespace string, s shard.Shard) (w Workload, err error) {
	if w.Set, err = find[appsv1.StatefulSet](ctx, from, namespace, s.Names().Workload); err != nil {
		return w, err
	}
	for _, name := range s.MemberNames() {
		pod, err := find[corev1.Pod](ctx, from, namespace, name)
		if err != nil {
			return w, err
		}
		w.Pods = append(w.Pods, pod)
	}
	return w, nil
}

// revision is the one that a new pod gets. It is empty until the StatefulSet's controller has seen its spec.
func (w Workload) revision() string {
	if w.Set == nil || w.Set.Status.ObservedGeneration != w.Set.Generation {
		return ""
	}
	return w.Set.Status.UpdateRevision
}

func (w Workload) updated(pod *corev1.Pod) bool {
	return present(pod) && w.revision() != "" && pod.Labels[appsv1.StatefulSetRevisionLabel] == w.revision()
}

func (w Workload) outdated(pod *corev1.Pod) bool {
	return present(pod) && w.revision() != "" && !w.updated(pod)
}

// Updated counts the members that run the newest template.
func (w Workload) Updated() (n int32) {
	for _, pod := range w.Pods {
		if w.updated(pod) {
			n++
		}
	}
	return n
}

// Outdated reports whether a member needs a restart.
func (w Workload) Outdated() bool {
	for _, pod := range w.Pods {
		if w.outdated(pod) {
			return true
		}
	}
	return false
}

// Version changes with anything that is worth a new look at the shard.
func (w Workload) Version() string { return w.revision() + PodsVersion(w.Pods) }

// PodsVersion changes when any of the pods does.
func PodsVersion(pods []*corev1.Pod) (version string) {
	for _, pod := range pods {
		version += ","
		if pod != nil {
			version += pod.ResourceVersion
		}
	}
	return version
}

// find returns nil for an object that does not exist.
func find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, from client.Reader, namespace, name string) (P, error) {
	object := P(new(T))
	if err := from.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}
