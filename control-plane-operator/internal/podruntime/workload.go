package podruntime

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/etcd"
	"github.com/shardplane/shardplane/support/shard"
	"github.com/shardplane/shardplane/support/stateful"
)

// Workload is a shard's StatefulSet, its pods and its claims.
type Workload struct {
	// Set is nil when there is none.
	Set *appsv1.StatefulSet
	// Pods has an entry for each member, nil for one that has no pod.
	Pods []*corev1.Pod
	// Claims has an entry for each member that the shard can have, nil for one that has no claim.
	Claims [shard.MaxReplicas]*corev1.PersistentVolumeClaim
	// Classes holds, by name, those that exist of the classes that the claims and their template name.
	Classes map[string]*storagev1.StorageClass
}

// ReadWorkload reads a shard's objects.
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
	for i, name := range etcd.Claims(s) {
		if w.Claims[i], err = find[corev1.PersistentVolumeClaim](ctx, from, namespace, name); err != nil {
			return w, err
		}
	}
	w.Classes = map[string]*storagev1.StorageClass{}
	for _, claim := range append(w.Claims[:], w.claimTemplate()) {
		if name := className(claim); name != "" && w.Classes[name] == nil {
			if w.Classes[name], err = find[storagev1.StorageClass](ctx, from, "", name); err != nil {
				return w, err
			}
		}
	}
	return w, nil
}

// revision is the one that a new pod gets. It is empty until the StatefulSet's controller has seen its spec.
func (w Workload) revision() string {
	if w.Set == nil || w.Set.DeletionTimestamp != nil || w.Set.Status.ObservedGeneration != w.Set.Generation {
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

// status counts the members by their revisions.
func (w Workload) status() stateful.Status {
	if w.Set == nil {
		return stateful.Status{}
	}
	var pods []corev1.Pod
	for _, pod := range w.Pods {
		if pod != nil {
			pods = append(pods, *pod)
		}
	}
	return stateful.StatusOf(w.Set, pods)
}

// version changes with anything that is worth a new observation.
func (w Workload) version() string {
	version := w.revision() + versions(w.Pods) + versions(w.Claims[:])
	if w.Set != nil {
		version += string(w.Set.UID) // new claim templates come with a new StatefulSet
	}
	return version
}

type object[T any] interface {
	*T
	client.Object
}

func versions[T any, P object[T]](objects []P) (version string) {
	for _, o := range objects {
		version += ","
		if o != nil {
			version += o.GetResourceVersion()
		}
	}
	return version
}

// find returns nil for an object that does not exist.
func find[T any, P object[T]](ctx context.Context, from client.Reader, namespace, name string) (P, error) {
	o := P(new(T))
	if err := from.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, o); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return o, nil
}
