// Package etcd declares one managed shard. The default shard is declared like any other.
package etcd

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardplane/shardplane/assets"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/shard"
	"github.com/shardplane/shardplane/support/stateful"
)

// processMemory is what etcd may use beside a memory-backed volume, which counts against its limit.
var processMemory = resource.MustParse("512Mi")

type values struct {
	QuotaBytes        string
	Plane, Namespace  string
	OperatorNamespace string
	Record, Version   string
	// Shrinking keeps new connections from the members that leave.
	Shrinking bool
	// Zoned demands the spread over zones.
	Zoned             bool
	Shard             shard.Shard
	Names             shard.Names
	Pod               pod.Values
	Size, MemoryLimit string
	MemoryRequest     string
	PrepareArgs       []string
	SidecarArgs       []string
}

// New declares s. It is ready once the record says that it has formed and it has a quorum.
func New(p *plane.Plane, s shard.Shard, fleet pod.Fleet, quorum bool) *component.Component {
	limit := s.Storage.Size.DeepCopy()
	limit.Add(processMemory)
	common := []string{
		"--shard=" + s.Name,
		"--tls-min-version=" + p.TLS.EtcdMinVersion(),
		"--cipher-suites=" + strings.Join(p.TLS.Ciphers, ","),
	}
	if s.Generation > 1 {
		common = append(common, fmt.Sprint("--generation=", s.Generation))
	}
	c := component.New(s.Names().Workload, assets.Etcd, values{
		Plane:             p.Name,
		Namespace:         p.Namespace,
		OperatorNamespace: fleet.Namespace,
		Record:            record.ConfigMapName,
		Version:           p.EtcdVersion(),
		Shrinking:         p.Record.Shard(s.Name).Shrinking(),
		Zoned:             p.Record.Workload(s.Names().Workload).Zoned,
		Shard:             s,
		Names:             s.Names(),
		Pod:               pod.New(p, p.Images(fleet.Mirror).Etcd, credentials.PodDir.Etcd(s).Items),
		Size:              bytes(s.Storage.Size),
		MemoryLimit:       bytes(limit),
		MemoryRequest:     memoryRequest(s),
		PrepareArgs:       append(slices.Clone(common), fmt.Sprint("--quota-bytes=", s.QuotaBytes)),
		QuotaBytes:        strconv.FormatInt(s.QuotaBytes, 10),
		SidecarArgs: append(slices.Clone(common),
			"--leader-election-id="+s.Names().Lease,
			"--interval="+p.Defrag.Interval.String(),
			fmt.Sprintf("--min-bytes=%d", p.Defrag.Thresholds.MinBytes),
			fmt.Sprintf("--min-free-percent=%d", p.Defrag.Thresholds.MinFreePercent),
		),
	}).
		With(component.Stateful).
		OnlyIf(s.Replicas > 1, "pdb.yaml").
		ReadyIf(quorum && p.Record.Shard(s.Name).Phase == record.Formed, "a quorum")
	// No member is ready without a quorum, so all start at once. Only the operator knows which
	// member the shard can spare, so it orders the restarts, whatever the spec's strategy.
	return stateful.Declare(c, stateful.Spec{PodManagement: appsv1.ParallelPodManagement, Strategy: stateful.Strategy{Type: stateful.OnDelete}})
}

// bytes spells equal sizes alike, so that writing 8Gi another way changes no template.
func bytes(q resource.Quantity) string {
	return resource.NewQuantity(q.Value(), resource.BinarySI).String()
}

// memoryRequest is less for a few kinds on a claim. A volume in memory is charged to its member,
// which would evict its neighbours if it grew beyond the request.
func memoryRequest(s shard.Shard) string {
	if s.Name != shard.Default && !s.InMemory() {
		return "128Mi"
	}
	request := resource.MustParse("256Mi")
	if s.InMemory() && s.Storage.Reserved {
		request.Add(s.Storage.Size)
	}
	return bytes(request)
}
