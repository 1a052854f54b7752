package local

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shardplane/shardplane/test/robustness"
	"github.com/shardplane/shardplane/test/robustness/traffic"
)

// Kinds are those that have traffic in every Layout.
var Kinds = []traffic.Kind{traffic.ConfigMaps, traffic.Leases, traffic.PodTemplates, traffic.Events, traffic.Services, traffic.Widgets}

// Layout lists the shards beside a default one of one member.
type Layout []Place

// Place is one shard of a Layout.
type Place struct {
	robustness.Shard
	Members int
}

func (l Layout) spec() string {
	var shards []string
	for _, p := range l {
		var resources []string
		for _, kind := range p.Kinds {
			resources = append(resources, fmt.Sprintf("{apiGroup: %q, resource: %s}", kind.Resource().Group, kind))
		}
		storage := "PersistentVolume"
		if p.InMemory {
			storage = "EmptyDir, allowDataLoss: true"
		}
		shards = append(shards, fmt.Sprintf("{name: %s, replicas: %d, storage: {type: %s}, resources: [%s]}", p.Name, p.Members, storage, strings.Join(resources, ", ")))
	}
	spec := `apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata: {name: robustness, namespace: robustness}
spec:
  version: v1.34.3
  controllerAvailabilityPolicy: SingleReplica
  etcd:
    managementType: Managed
    router: Always
    managed:
      storage: {type: PersistentVolume}
`
	if len(l) > 0 {
		spec += "      shards: [" + strings.Join(shards, ", ") + "]\n"
	}
	return spec
}

func (l Layout) home(kind traffic.Kind) string {
	for _, p := range l {
		if contains(p.Kinds, kind) {
			return p.Name
		}
	}
	return Persistent
}

func (l Layout) shards() []robustness.Shard {
	shards := []robustness.Shard{{Name: Persistent, Kinds: kindsWhere(func(k traffic.Kind) bool { return l.home(k) == Persistent })}}
	for _, p := range l {
		shards = append(shards, p.Shard)
	}
	return shards
}

// movesTo returns all kinds of each shard that gains one.
func (l Layout) movesTo(next Layout) []traffic.Kind {
	return kindsWhere(func(kind traffic.Kind) bool {
		return slices.ContainsFunc(Kinds, func(gained traffic.Kind) bool {
			return next.home(gained) == next.home(kind) && l.home(gained) != next.home(gained)
		})
	})
}

func contains(kinds []traffic.Kind, kind traffic.Kind) bool {
	return slices.ContainsFunc(kinds, func(k traffic.Kind) bool { return k.Resource() == kind.Resource() })
}

func kindsWhere(keep func(traffic.Kind) bool) []traffic.Kind {
	return slices.DeleteFunc(slices.Clone(Kinds), func(k traffic.Kind) bool { return !keep(k) })
}
