package shard

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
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
	// Stem starts the names of the Secrets with the members' certificates.
	Stem string
}

// Names returns HyperShift's names, except where they would be too long or collide. A later
// generation has its number after "etcd", as no first generation can.
func (s Shard) Names() Names {
	etcd := "etcd"
	if s.Generation > 1 {
		etcd += strconv.Itoa(s.Generation)
	}
	defaultLease := etcd + "-defrag-controller-leader-elect"
	if s.Name == Default {
		return Names{Workload: etcd, ClientService: etcd + "-client", DiscoveryService: etcd + "-discovery", Lease: defaultLease, Stem: etcd}
	}
	n := Names{
		Workload:         etcd + "-" + s.Name,
		ClientService:    etcd + "-client-" + s.Name,
		DiscoveryService: etcd + "-discovery-" + s.Name,
		Lease:            etcd + "-defrag-" + s.Name + "-leader-elect",
		Stem:             etcd + "-" + s.Name,
	}
	if len(n.Workload) > maxStatefulSetName {
		short := hashed(s.Name, maxStatefulSetName-len(etcd+"-"))
		n.Workload = etcd + "-" + short
		if len(n.DiscoveryService) > validation.DNS1035LabelMaxLength {
			n.DiscoveryService, n.ClientService = etcd+"-discovery-"+short, etcd+"-client-"+short
		}
	}
	if n.Lease == defaultLease {
		n.Lease = etcd + "-defrag-" + hashed(s.Name, maxStatefulSetName) + "-leader-elect"
	}
	return n
}

// hashed stands in for a shard's name. It starts with a dash, as no shard's name can, so it
// never equals one.
func hashed(name string, limit int) string {
	const added = len("--0123456789abcdef")
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("-%s-%x", strings.TrimRight(name[:min(len(name), limit-added)], "-"), sum[:8])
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
