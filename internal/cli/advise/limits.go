package advise

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/shardplane/shardplane/internal/etcd/load"
)

// docs/how-to/sizing-shards.md gives the reasons for these.
var (
	ordinary = limit{writes: 50, quotaShare: 0.25}
	// ephemeral is for Events and Leases.
	ephemeral = limit{writes: 20, quotaShare: 0.10}
)

const (
	// history is for how long etcd keeps an overwritten value: two of kube-apiserver's compaction intervals.
	history = 10 * time.Minute
	// etcdQuota is etcd's own default, for one that does not tell its quota.
	etcdQuota = 2 << 30
	// maxInMemory is the most that Events may need and still be advised into memory.
	maxInMemory = 1 << 30
	// tight is the share of a quota from which a shard is too small for what it is to hold.
	tight = 0.8

	gibibyte = 1 << 30
	// maxQuota is the largest that etcd's maintainers recommend.
	maxQuota = 8 * gibibyte

	// An apiserver takes emptyServer, and cacheFactor times the stored size of the objects that it caches.
	emptyServer, cacheFactor = 320 << 20, 4
	// serverRequest is what its pod asks for by default.
	serverRequest = 512 << 20

	// The API's limits.
	maxShards, maxKinds, maxName = 10, 20, 48
)

const (
	events = "events"
	leases = "leases.coordination.k8s.io"
	// eventsAlias routes nothing, but a spec may list it beside events.
	eventsAlias = "events.events.k8s.io"
)

// limit is the load from which a kind should not share a shard.
type limit struct{ writes, quotaShare float64 }

func isEphemeral(kind string) bool { return kind == events || kind == leases || kind == eventsAlias }

func limitFor(kind string) limit {
	if isEphemeral(kind) {
		return ephemeral
	}
	return ordinary
}

// footprint is the space that a kind takes with its history.
func footprint(k load.Kind) float64 { return float64(k.Bytes) + k.WrittenBytes*history.Seconds() }

// pressure is 1 at the limit.
func (l limit) pressure(k load.Kind, quota int64) float64 {
	return max(k.Writes/l.writes, footprint(k)/(l.quotaShare*float64(quota)))
}

// compare says where a load stands against the limit that it is nearest to, or furthest beyond.
func (l limit) compare(k load.Kind, quota int64) string {
	if k.Writes/l.writes >= l.pressure(k, quota) {
		return fmt.Sprintf("%s writes/s, against a threshold of %.0f", k.Rate(), l.writes)
	}
	return fmt.Sprintf("%s with history, %.0f%% of the %s quota, against a threshold of %.0f%%",
		size(footprint(k)), 100*footprint(k)/float64(quota), size(float64(quota)), 100*l.quotaShare)
}

func figures(k load.Kind) string {
	return fmt.Sprintf("%s %s, %s, %s writes/s", humanize.Comma(k.Objects), english.PluralWord(int(k.Objects), "object", ""), k.Size(), k.Rate())
}

func size(bytes float64) string { return humanize.IBytes(uint64(bytes)) }
