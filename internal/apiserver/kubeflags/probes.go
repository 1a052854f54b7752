package kubeflags

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/shard"
)

// LivePath is kube-apiserver's liveness probe. A restart cannot cure etcd, and the apiserver
// could not start again while a shard is away.
func LivePath(p *plane.Plane) string {
	path := "/livez?exclude=etcd"
	for i := range overrideChecks(p) {
		path += fmt.Sprintf("&exclude=etcd-override-%d", i)
	}
	return path
}

// ReadyPath is kube-apiserver's readiness probe. It leaves out every shard but the default one,
// so that the loss of Events is not the loss of everything.
func ReadyPath(p *plane.Plane) string {
	var excludes []string
	for i := range overrideChecks(p) {
		excludes = append(excludes, fmt.Sprintf("exclude=etcd-override-%d&exclude=etcd-override-readiness-%d", i, i))
	}
	if len(excludes) == 0 {
		return "/readyz"
	}
	return "/readyz?" + strings.Join(excludes, "&")
}

// ShardCheckPath is where kube-apiserver says whether it reaches a shard.
func ShardCheckPath(p *plane.Plane, s shard.Shard) string {
	if s.Name == shard.Default {
		return "/readyz/etcd"
	}
	return fmt.Sprintf("/readyz/etcd-override-%d", slices.Index(overrideChecks(p), serverSet(p, s)))
}

// overrideChecks lists the distinct sets of servers, in the order in which kube-apiserver numbers them.
func overrideChecks(p *plane.Plane) []string {
	if p.Routed {
		return nil
	}
	var sets []string
	for _, s := range p.Shards[1:] {
		if set := serverSet(p, s); !slices.Contains(sets, set) {
			sets = append(sets, set)
		}
	}
	return sets
}

func serverSet(p *plane.Plane, s shard.Shard) string {
	return strings.Join(slices.Sorted(slices.Values(p.ServiceEndpoints(s))), ";")
}
