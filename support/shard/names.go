package shard

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// maxStatefulSetName leaves room for the revision hash in the 63 characters of a pod's label.
const maxStatefulSetName = 52

// Names are the names of a managed shard's objects. No two shards share one.
type Names struct {
	// Workload names the StatefulSet and what belongs to it one to one: the ServiceAccount and its
	// RBAC, the budget, the NetworkPolicy and the ServiceMonitor. It is also the app label.
	Workload         string
	ClientService    string
	DiscoveryService string
	Lease            string
	// Stem starts the names of the shard's Secrets and ConfigMaps.
	Stem string
}

// Names returns HyperShift's names, except where they would be too long or collide.
func (s Shard) Names() Names {
	if s.Name == Default {
		return Names{
			Workload:         "etcd",
			ClientService:    "etcd-client",
			DiscoveryService: "etcd-discovery",
			Lease:            "etcd-defrag-controller-leader-elect",
			Stem:             "etcd",
		}
	}
	n := Names{
		Workload:         "etcd-" + s.Name,
		ClientService:    "etcd-client-" + s.Name,
		DiscoveryService: "etcd-discovery-" + s.Name,
		Lease:            "etcd-defrag-" + s.Name + "-leader-elect",
		Stem:             "etcd-" + s.Name,
	}
	if len(n.Workload) > maxStatefulSetName {
		n.Workload = "etcd-" + hashed(s.Name)
	}
	if n.Lease == (Shard{Name: Default}).Names().Lease {
		n.Lease = "etcd-defrag-" + hashed(s.Name) + "-leader-elect"
	}
	return n
}

// hashed stands in for a shard's name. It starts with a dash, as no shard's name can, so it
// never equals one.
func hashed(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("-%s-%x", strings.TrimRight(name[:min(len(name), 29)], "-"), sum[:8])
}

// MemberNames lists the shard's members, which are named after their pods.
func (s Shard) MemberNames() []string {
	workload := s.Names().Workload
	names := make([]string, s.Replicas)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%d", workload, i)
	}
	return names
}
