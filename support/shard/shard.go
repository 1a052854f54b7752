// Package shard turns a HostedControlPlane's spec into its effective etcd shards, their object
// names and the routes that kube-apiserver needs.
//
// Everything here is pure: the same spec gives the same answer, with no I/O.
package shard

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// Default names the shard that holds every kind not routed elsewhere.
const Default = "default"

// MaxReplicas is the most members that a shard can have.
const MaxReplicas = 3

// Shard is one etcd cluster, with all that it inherits from the plane filled in.
type Shard struct {
	Name string
	// Generation numbers the sets of objects that have run the shard. Zero stands for the first.
	Generation int
	// Resources are the kinds routed here, in the spec's order. The default shard lists none.
	Resources []v1alpha1.ShardResource
	// Endpoints locate an unmanaged shard. The fields below are set only for a managed one.
	Endpoints []string

	Replicas     int32
	Storage      Storage
	QuotaBytes   int64
	NodeSelector map[string]string
	Tolerations  []corev1.Toleration
	// Partition is the lowest ordinal that the operator restarts. OnDelete puts it past the last.
	Partition int32
}

// Storage is the volume of each member.
type Storage struct {
	Type v1alpha1.StorageType
	Size resource.Quantity
	// ClassName is nil for the cluster's default class, and for EmptyDir.
	ClassName *string
	// Reserved is true if each member requests the memory that its volume can take.
	Reserved bool
}

// Managed reports whether Shardplane runs the shard's members.
func (s Shard) Managed() bool { return len(s.Endpoints) == 0 }

// InMemory reports whether a member's data ends with its pod.
func (s Shard) InMemory() bool { return s.Storage.Type == v1alpha1.EmptyDir }

// Holds reports whether the update strategy keeps the operator from restarting a member.
func (s Shard) Holds(ordinal int) bool { return ordinal < int(s.Partition) }

// Widest returns the shard with every member that it can have.
func (s Shard) Widest() Shard {
	if s.Managed() {
		s.Replicas = MaxReplicas
	}
	return s
}

// Kinds lists the shard's resources as kubectl writes them, such as leases.coordination.k8s.io, sorted.
func (s Shard) Kinds() []string {
	var kinds []string
	for _, r := range s.Resources {
		kinds = append(kinds, schema.GroupResource{Group: r.APIGroup, Resource: r.Resource}.String())
	}
	slices.Sort(kinds)
	return kinds
}

// FromSpec returns the spec's shards: the default one, then the others in the spec's order.
func FromSpec(spec *v1alpha1.HostedControlPlaneSpec) []Shard {
	if u := spec.Etcd.Unmanaged; u != nil {
		return unmanaged(u)
	}
	m := spec.Etcd.Managed
	if m == nil {
		m = &v1alpha1.ManagedEtcdSpec{}
	}
	base := defaultStorage(m.Storage)
	shards := []Shard{placed(spec, m.Scheduling, Shard{
		Name:       Default,
		Replicas:   Replicas(spec.ControllerAvailabilityPolicy),
		Storage:    base,
		QuotaBytes: quota(m.Quota, base),
		Partition:  partition(m.UpdateStrategy),
	})}
	for _, s := range m.Shards {
		storage := base.overriddenBy(s)
		shards = append(shards, placed(spec, s.Scheduling, Shard{
			Name:       s.Name,
			Resources:  slices.Clone(s.Resources),
			Replicas:   s.Replicas,
			Storage:    storage,
			QuotaBytes: quota(s.Quota, storage),
			Partition:  partition(s.UpdateStrategy),
		}))
	}
	return shards
}

// Replicas is how many of each component, and members of the default shard, a policy asks for.
func Replicas(policy v1alpha1.AvailabilityPolicy) int32 {
	if policy == v1alpha1.SingleReplica {
		return 1
	}
	return MaxReplicas
}

func partition(strategy *v1alpha1.UpdateStrategy) int32 {
	switch {
	case strategy == nil:
	case strategy.Type == v1alpha1.OnDeleteStrategy:
		return MaxReplicas
	case strategy.RollingUpdate != nil && strategy.RollingUpdate.Partition != nil:
		return *strategy.RollingUpdate.Partition
	}
	return 0
}

func unmanaged(u *v1alpha1.UnmanagedEtcdSpec) []Shard {
	// The separators are those of the two flags, into which HyperShift pastes the text as it is.
	shards := []Shard{{Name: Default, Endpoints: strings.Split(u.Endpoint, ",")}}
	for _, s := range u.Shards {
		shards = append(shards, Shard{
			Name:      s.Name,
			Resources: slices.Clone(s.Resources),
			Endpoints: strings.Split(s.Endpoint, ";"),
		})
	}
	return shards
}

// placed adds a shard's own placement to the plane's. On the same label, the shard's value wins.
func placed(spec *v1alpha1.HostedControlPlaneSpec, own *v1alpha1.EtcdScheduling, s Shard) Shard {
	s.NodeSelector, s.Tolerations = maps.Clone(spec.NodeSelector), slices.Clone(spec.Tolerations)
	if own == nil {
		return s
	}
	if s.NodeSelector == nil && len(own.NodeSelector) > 0 {
		s.NodeSelector = map[string]string{}
	}
	maps.Copy(s.NodeSelector, own.NodeSelector)
	for _, t := range own.Tolerations {
		same := func(have corev1.Toleration) bool { return equality.Semantic.DeepEqual(have, t) }
		if !slices.ContainsFunc(s.Tolerations, same) {
			s.Tolerations = append(s.Tolerations, t)
		}
	}
	return s
}
