package sidecar

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/load"
	"github.com/shardplane/shardplane/internal/etcd/stats"
	"github.com/shardplane/shardplane/internal/plane/record"
)

const (
	// topKinds is how many of the largest kinds, and of the busiest, have series of their own.
	topKinds = 10
	// otherKinds labels the sum of the rest. No kind has such a name.
	otherKinds = "(other)"
)

var (
	kindLabels  = []string{"kind", "routable"}
	kindObjects = prometheus.NewDesc("shardplane_kind_objects", "Objects of a kind in this shard.", kindLabels, nil)
	kindBytes   = prometheus.NewDesc("shardplane_kind_bytes", "Bytes of a kind's live keys and values.", kindLabels, nil)
	kindWrites  = prometheus.NewDesc("shardplane_kind_writes_per_second", "Writes and deletions of a kind, over the last minute.", kindLabels, nil)
)

// kindMetrics measures its member while that leads, so that one of a shard's sidecars does the
// work without an election. A scrape only reads the last result.
type kindMetrics struct {
	member  string
	cluster func() (etcdcluster.Cluster, error)
	record  func(context.Context) (*record.Record, error)
	meter   load.Meter

	prefix stats.Prefix
	latest atomic.Pointer[[]load.Kind]
}

func newKindMetrics(registry prometheus.Registerer, member string, cluster func() (etcdcluster.Cluster, error), read func(context.Context) (*record.Record, error)) *kindMetrics {
	m := &kindMetrics{member: member, cluster: cluster, record: read, meter: load.Meter{Window: time.Minute, CensusEvery: 10 * time.Minute}}
	registry.MustRegister(m)
	return m
}

// run returns when ctx ends. No failure to measure is a reason to end the sidecar.
func (m *kindMetrics) run(ctx context.Context) error {
	var logged string
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		if err := m.refresh(ctx); err != nil && ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			slog.Warn("the kinds were not measured", "cause", err)
		}
	}, m.meter.Window)
	return nil
}

// refresh withdraws the series if it has no new figures, so that none goes stale.
func (m *kindMetrics) refresh(ctx context.Context) error {
	var kinds []load.Kind
	defer func() { m.latest.Store(&kinds) }()
	cluster, err := m.cluster()
	if err != nil {
		return err
	}
	own := observeOne(ctx, cluster, m.member)
	if !own.Leader || !own.Healthy {
		return nil
	}
	if m.prefix == "" {
		rec, err := m.record(ctx)
		if err != nil {
			return err
		}
		m.prefix = stats.PrefixOf(rec.KeyPrefix)
	}
	ctx, cancel := context.WithTimeout(ctx, m.meter.Window+5*time.Minute)
	defer cancel()
	cluster.Members = []etcdcluster.Member{own.Member}
	sample := m.meter.Measure(ctx, load.Target{Prefix: m.prefix, Sources: []load.Source{{Name: "of " + m.member, Cluster: cluster}}})
	kinds = foremost(sample)
	return sample.Err()
}

// foremost returns the largest and the busiest kinds, and then the sum of all others.
func foremost(sample *load.Sample) (kinds []load.Kind) {
	sample.Sort(load.ByWrites)
	busiest := slices.Clone(sample.Kinds[:min(topKinds, len(sample.Kinds))])
	sample.Sort(load.ByBytes)
	rest := load.Kind{Name: otherKinds}
	for i, k := range sample.Kinds {
		if i < topKinds || k.Writes > 0 && slices.Contains(busiest, k) {
			kinds = append(kinds, k)
		} else {
			rest.Add(k)
		}
	}
	if len(kinds) < len(sample.Kinds) {
		kinds = append(kinds, rest)
	}
	return kinds
}

func (m *kindMetrics) Describe(out chan<- *prometheus.Desc) {
	out <- kindObjects
	out <- kindBytes
	out <- kindWrites
}

func (m *kindMetrics) Collect(out chan<- prometheus.Metric) {
	latest := m.latest.Load()
	if latest == nil {
		return
	}
	for _, k := range *latest {
		for desc, value := range map[*prometheus.Desc]float64{kindObjects: float64(k.Objects), kindBytes: float64(k.Bytes), kindWrites: k.Writes} {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, k.Name, strconv.FormatBool(k.Routable))
		}
	}
}
