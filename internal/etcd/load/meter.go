package load

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/stats"
)

// rest is how many times as long as a census took etcd is left alone before the next.
const rest = 10

// Target is what to measure.
type Target struct {
	Prefix  stats.Prefix
	Sources []Source
	// Spec is nil for an etcd that belongs to no plane.
	Spec *v1alpha1.HostedControlPlaneSpec
}

// Source is the way to one shard.
type Source struct {
	Name    string
	Cluster etcdcluster.Cluster
	// Err says why there is none.
	Err error
}

// Meter takes samples, one at a time. Writes are counted anew for each, while objects and bytes
// are repeated from an earlier one if counting them so often would burden etcd.
type Meter struct {
	// Window is for how long writes are counted.
	Window time.Duration
	// CensusEvery is the least time between two counts of objects and bytes.
	CensusEvery time.Duration
	// Parallel is how many kinds of a shard are sized at once.
	Parallel int

	counted map[string]*count
}

// count is a shard's latest census.
type count struct {
	kinds stats.Kinds
	due   time.Time
}

// Measure reads all shards at once. One that fails has a Problem, and no kinds.
func (m *Meter) Measure(ctx context.Context, target Target) *Sample {
	sample := &Sample{WindowSeconds: m.Window.Seconds(), Prefix: target.Prefix.String(), Shards: make([]Shard, len(target.Sources)), Kinds: []Kind{}}
	kinds, counted := make([][]Kind, len(target.Sources)), map[string]*count{}
	var measuring sync.WaitGroup
	for i, source := range target.Sources {
		last := m.counted[source.Name]
		if last == nil {
			last = &count{}
		}
		counted[source.Name] = last
		measuring.Go(func() {
			var err error
			if sample.Shards[i], kinds[i], err = m.measure(ctx, source, target.Prefix, last); err != nil {
				sample.Shards[i], *last = Shard{Name: source.Name, Problem: explain(ctx, err)}, count{}
			}
		})
	}
	measuring.Wait()
	m.counted, sample.Kinds = counted, append(sample.Kinds, slices.Concat(kinds...)...)
	sample.Sort(ByBytes)
	return sample
}

func (m *Meter) measure(ctx context.Context, source Source, prefix stats.Prefix, last *count) (Shard, []Kind, error) {
	if source.Err != nil {
		return Shard{}, nil, source.Err
	}
	member, err := choose(ctx, source.Cluster, prefix)
	if err != nil {
		return Shard{}, nil, err
	}
	var written writes
	err = source.Cluster.Call(member.Member, func(conn *grpc.ClientConn) error {
		both, ctx := errgroup.WithContext(ctx)
		both.Go(func() error { return written.watch(ctx, conn, prefix, m.Window) })
		if began := time.Now(); began.After(last.due) {
			both.Go(func() (err error) {
				last.kinds, err = stats.Within(ctx, pb.NewKVClient(conn), prefix, max(1, m.Parallel))
				last.due = time.Now().Add(max(m.CensusEvery, rest*time.Since(began)))
				return err
			})
		}
		return both.Wait()
	})
	if err != nil {
		return Shard{}, nil, errors.New(member.Name + ": " + explain(ctx, err))
	}
	shard := Shard{
		Name: source.Name, Member: member.Name, Lagged: written.lagged,
		DBSize: member.status.GetDbSize(), DBSizeInUse: member.status.GetDbSizeInUse(), Quota: member.status.GetDbSizeQuota(),
	}
	return shard, join(source.Name, last.kinds, written), nil
}

// join also keeps a kind that was written but has no object left.
func join(shard string, stored stats.Kinds, written writes) (kinds []Kind) {
	index := map[string]int{}
	add := func(of stats.Kind, load Kind) {
		if of.Class == stats.Bookkeeping {
			return
		}
		if _, known := index[of.Name]; !known {
			index[of.Name] = len(kinds)
			kinds = append(kinds, Kind{Name: of.Name, Shard: shard, Class: of.Class, Routable: of.CanRoute()})
		}
		kinds[index[of.Name]].Add(load)
	}
	for _, k := range stored {
		add(k, Kind{Objects: k.Objects, Bytes: k.Bytes, Estimated: k.Estimated})
	}
	for k, sum := range written.kinds {
		add(k, Kind{Writes: float64(sum.writes) / written.over.Seconds(), WrittenBytes: float64(sum.bytes) / written.over.Seconds()})
	}
	return kinds
}
