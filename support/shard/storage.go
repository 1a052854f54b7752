package shard

import (
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// defaultMemoryVolume is small, because each member requests all of it from its node.
const defaultMemoryVolume = 1 << 30

func defaultStorage(spec v1alpha1.ManagedEtcdStorage) Storage {
	storage := Storage{Type: v1alpha1.PersistentVolume, Size: resource.MustParse("8Gi")}
	if pv := spec.PersistentVolume; pv != nil {
		storage.ClassName = pv.StorageClassName
		if pv.Size != nil {
			storage.Size = pv.Size.DeepCopy()
		}
	}
	return storage
}

func (s Storage) overriddenBy(entry v1alpha1.ManagedEtcdShard) Storage {
	own := entry.Storage
	switch {
	case own == nil:
		return s
	case own.Type == v1alpha1.EmptyDir:
		s = Storage{Type: v1alpha1.EmptyDir, Size: memorySize(entry.Quota, s.Size), Reserved: true}
	case own.PersistentVolume != nil && own.PersistentVolume.StorageClassName != "":
		s.ClassName = new(own.PersistentVolume.StorageClassName)
	}
	if own.Size != nil {
		s.Size = own.Size.DeepCopy()
	}
	return s
}

// memorySize is the default one, or what the quota needs, up to a limit.
func memorySize(quota *resource.Quantity, limit resource.Quantity) resource.Quantity {
	size := int64(defaultMemoryVolume)
	if quota != nil {
		size = max(size, 2*min(quota.Value(), maxVolume)+walReserve)
	}
	return *resource.NewQuantity(min(size, limit.Value()), resource.BinarySI)
}

// Keeping returns a shard in memory with the volume that it has, unless its entry in the spec asks for a size
// or for a quota that does not fit. Another volume takes a restart, which empties a single member.
func (s Shard) Keeping(has Storage, entry v1alpha1.ManagedEtcdShard) Shard {
	if !s.InMemory() || has.Type != v1alpha1.EmptyDir || entry.Storage != nil && entry.Storage.Size != nil {
		return s
	}
	if entry.Quota == nil || entry.Quota.CmpInt64(has.maxQuota()) <= 0 {
		s.Storage, s.QuotaBytes = has, quota(entry.Quota, has)
	}
	return s
}
