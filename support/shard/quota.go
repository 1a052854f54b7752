package shard

import "k8s.io/apimachinery/pkg/api/resource"

const (
	// defaultQuotaLimit is the largest database that etcd's maintainers recommend.
	defaultQuotaLimit = 8 << 30
	// walReserve is kept for the write-ahead log, which grows in segments of 64 MB.
	walReserve = 512 << 20
	// minQuota holds a new cluster's own objects with room to spare.
	minQuota = 16 << 20
)

// maxQuota is the largest database that fits the volume twice, as it must while it is
// defragmented, beside the write-ahead log.
func (s Storage) maxQuota() int64 {
	size := s.Size.Value()
	return (size - min(walReserve, size/2)) / 2
}

func quota(asked *resource.Quantity, storage Storage) int64 {
	if asked != nil {
		return asked.Value()
	}
	return min(storage.maxQuota(), defaultQuotaLimit)
}
