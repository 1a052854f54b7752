package record

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
)

// Desired is a shard as the spec wants it. Nothing runs by it: package resize moves the record towards
// it, and Shard.Actual gives what runs.
type Desired struct{ shard.Shard }

// DesiredBy returns a spec's shards, the default one first.
func DesiredBy(spec *v1alpha1.HostedControlPlaneSpec) (all []Desired) {
	for _, s := range shard.FromSpec(spec) {
		all = append(all, Desired{s})
	}
	return all
}

// Actual returns the shard as it is to run now: the record's generation, members, volumes and quota,
// with the spec's placement and update strategy.
func (s Shard) Actual(desired Desired) shard.Shard {
	actual := desired.Shard
	actual.Generation, actual.Replicas, actual.QuotaBytes = s.Generation, s.Replicas, s.QuotaBytes
	actual.Storage = shard.Storage{
		Type:      s.Storage.Type,
		Size:      *resource.NewQuantity(s.Storage.Bytes, resource.BinarySI),
		ClassName: s.Storage.Class,
		Reserved:  s.Storage.Reserved,
	}
	return actual
}

// Built is Actual without a spec, which is enough to find the shard and to heal it.
func (s Shard) Built() shard.Shard {
	return s.Actual(Desired{shard.Shard{Name: s.Name, Endpoints: s.Endpoints}})
}

// Shrinking reports whether all members but the first are leaving.
func (s Shard) Shrinking() bool { return !s.ShrinkingSince.IsZero() }

// HasMember reports whether the member of that ordinal belongs in the cluster.
func (s Shard) HasMember(ordinal int) bool {
	return ordinal == 0 || ordinal < int(s.Replicas) && !s.Shrinking()
}

// Shape is equal for two records of a shard if they ask for the same members on the same volumes.
type Shape struct {
	name           string
	generation     int
	phase          Phase
	replicas       int32
	shrinkingSince int64
	quotaBytes     int64
	storageType    v1alpha1.StorageType
	storageBytes   int64
	defaultClass   bool
	class          string
}

// Shape returns the shard's.
func (s Shard) Shape() Shape {
	return Shape{
		s.Name, s.Generation, s.Phase, s.Replicas, s.ShrinkingSince.UnixMilli(), s.QuotaBytes,
		s.Storage.Type, s.Storage.Bytes, s.Storage.Class == nil, ptr.Deref(s.Storage.Class, ""),
	}
}

// digestText is part of TemplateInputs, and so must never change.
func (s Shape) digestText() string {
	return fmt.Sprint(s.name, s.generation, s.phase, s.replicas, s.shrinkingSince, s.quotaBytes,
		s.storageType, s.storageBytes, s.defaultClass, s.class)
}
