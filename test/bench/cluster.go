package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/test/internal/tenant"
)

// clusterQuota is that of every shard, so that Events fill theirs in seconds.
var clusterQuota = resource.MustParse("128Mi")

// clusterSide is one layout, with a value for each run.
type clusterSide struct {
	name, spec  string
	calm, storm [len(kindNames)]struct{ p50, p99 samples }
	// stormFailed and fullFailed are percentages of the three kinds' writes.
	stormFailed, fullFailed, events samples
	// costs are by process.
	costs map[string]*cost
}

type cost struct{ idleMiB, calmMiB, stormMiB, calmMillicores, stormMillicores samples }

// cluster compares three layouts under the writes of a large cluster.
func (b bench) cluster(ctx context.Context) error {
	apart := func(storage v1alpha1.StorageType) (shards []v1alpha1.ManagedEtcdShard) {
		for _, kind := range []v1alpha1.ShardResource{{Resource: "events"}, {APIGroup: "coordination.k8s.io", Resource: "leases"}} {
			shards = append(shards, v1alpha1.ManagedEtcdShard{
				Name: kind.Resource, Resources: []v1alpha1.ShardResource{kind}, Replicas: 1, Quota: &clusterQuota, Storage: &v1alpha1.ShardStorage{Type: storage},
			})
		}
		return shards
	}
	sides := []*clusterSide{{name: "unsharded"}, {name: "sharded"}, {name: "sharded, in memory"}}
	var runs []func() error
	for i, shards := range [][]v1alpha1.ManagedEtcdShard{nil, apart(v1alpha1.PersistentVolume), apart(v1alpha1.EmptyDir)} {
		side := sides[i]
		var err error
		if side.spec, err = b.editedSpec(fmt.Sprint("layout-", i, ".yaml"), func(etcd *v1alpha1.ManagedEtcdSpec) { etcd.Shards, etcd.Quota = shards, &clusterQuota }); err != nil {
			return err
		}
		runs = append(runs, func() error {
			return b.measure(ctx, side.spec, func(p *layout.Plane, _ time.Duration) error { return b.clusterOnce(ctx, p, side) })
		})
	}
	if err := b.inTurn("cluster", runs...); err != nil {
		return err
	}
	b.chart.chartCluster(sides)
	return printCluster(sides)
}

func (b bench) clusterOnce(ctx context.Context, p *layout.Plane, side *clusterSide) error {
	admin, err := exemptAdmin(p)
	if err != nil {
		return err
	}
	idle := lookAtProcesses(p)
	load, err := newClusterLoad(ctx, admin)
	if err != nil {
		return err
	}
	time.Sleep(rampUp)
	beforeCalm := lookAtProcesses(p)
	for i, kind := range load.run(ctx, b.window) {
		if kind.failed > 0 {
			return errors.Join(ctx.Err(), fmt.Errorf("%d writes of %s failed before any storm", kind.failed, kindNames[i]))
		}
		side.calm[i].p50, side.calm[i].p99 = append(side.calm[i].p50, kind.latencies.median()), append(side.calm[i].p99, kind.latencies.quantile(0.99))
	}
	calm := lookAtProcesses(p)

	storm, err := load.account.Storm(ctx, b.senders, tenant.Events)
	if err != nil {
		return err
	}
	defer storm.Stop()
	time.Sleep(rampUp)
	beforeStorm, began, before := lookAtProcesses(p), time.Now(), storm.Stored.Load()
	kinds := load.run(ctx, b.window)
	side.events = append(side.events, float64(storm.Stored.Load()-before)/time.Since(began).Seconds())
	for i, kind := range kinds {
		side.storm[i].p50, side.storm[i].p99 = append(side.storm[i].p50, kind.latencies.median()), append(side.storm[i].p99, kind.latencies.quantile(0.99))
	}
	side.stormFailed = append(side.stormFailed, failedPercent(kinds))
	side.addCosts(idle, beforeCalm, calm, beforeStorm, lookAtProcesses(p))
	storm.Stop()

	if err := load.fill(ctx); err != nil {
		return err
	}
	side.fullFailed = append(side.fullFailed, failedPercent(load.run(ctx, b.window/2)))
	return ctx.Err()
}

func failedPercent(kinds [len(kindNames)]timed) float64 {
	var failed, all int
	for _, kind := range kinds {
		failed, all = failed+kind.failed, all+len(kind.latencies)
	}
	return 100 * float64(failed) / float64(all)
}

// look is what a process has taken at one moment. Its memory leaves out the program and the mapped database.
type look struct {
	at              time.Time
	cpuSeconds, mib float64
}

func (l look) millicoresSince(before look) float64 {
	return 1000 * (l.cpuSeconds - before.cpuSeconds) / l.at.Sub(before.at).Seconds()
}

func lookAtProcesses(p *layout.Plane) map[string]look {
	names := []string{kubebin.APIServer, kubebin.ControllerManager, kubebin.Scheduler}
	for _, s := range p.Shards {
		names = append(names, s.MemberNames()...)
	}
	looks := map[string]look{}
	for _, name := range names {
		pid, _ := p.Dir.Slot(p.SlotOf(name)).Holder()
		var stat procfs.ProcStat
		if process, err := procfs.NewProc(pid); err == nil {
			stat, _ = process.Stat() // one that has ended shows as zeros
		}
		looks[name] = look{time.Now(), stat.CPUTime(), float64(memoryOf(pid).anonymous) / 1024}
	}
	return looks
}

func (s *clusterSide) addCosts(idle, beforeCalm, calm, beforeStorm, storm map[string]look) {
	if s.costs == nil {
		s.costs = map[string]*cost{}
	}
	for name := range idle {
		if s.costs[name] == nil {
			s.costs[name] = &cost{}
		}
		c := s.costs[name]
		c.idleMiB, c.calmMiB, c.stormMiB = append(c.idleMiB, idle[name].mib), append(c.calmMiB, calm[name].mib), append(c.stormMiB, storm[name].mib)
		c.calmMillicores = append(c.calmMillicores, calm[name].millicoresSince(beforeCalm[name]))
		c.stormMillicores = append(c.stormMillicores, storm[name].millicoresSince(beforeStorm[name]))
	}
}
