package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/support/shard"
	"github.com/shardplane/shardplane/test/internal/seed"
	"github.com/shardplane/shardplane/test/internal/writers"
)

// defragSide has one value a run, in seconds.
type defragSide struct {
	name                     string
	run                      func(context.Context, *layout.Plane, etcdcluster.Cluster) error
	gap, took                samples
	failed, writes, restarts int
}

// defrag compares the command with the same order of members, each left in service.
func (b bench) defrag(ctx context.Context) error {
	spec, err := b.editedPlane("three.yaml", func(spec *v1alpha1.HostedControlPlaneSpec) {
		spec.ControllerAvailabilityPolicy, spec.Etcd.Managed.Shards = v1alpha1.HighlyAvailable, nil
	})
	if err != nil {
		return err
	}
	drained := &defragSide{name: "shardplane defrag", run: func(ctx context.Context, p *layout.Plane, _ etcdcluster.Cluster) error {
		return b.shardplane(ctx, "defrag", "--shard", shard.Default, "--dir", string(p.Dir))
	}}
	inService := &defragSide{name: "members left in service", run: defragInService}
	run := func(side *defragSide) func() error {
		return func() error {
			return b.measure(ctx, spec, func(p *layout.Plane, _ time.Duration) error { return b.defragOnce(ctx, p, side) })
		}
	}
	if err := b.inTurn("defrag", run(drained), run(inService)); err != nil {
		return err
	}
	return printTable(fmt.Sprintf("Seconds, while three members with %d keys of 3 KB are defragmented", b.defragKeys),
		"\tlongest gap of any kind\tin all\tfailed writes\tprocesses restarted", drained.row(), inService.row(),
		fmt.Sprintf("ratio\t%.2f\t%.2f", drained.gap.median()/inService.gap.median(), drained.took.median()/inService.took.median()))
}

func (s *defragSide) row() string {
	return fmt.Sprintf("%s\t%s\t%s\t%d of %d\t%d", s.name, s.gap.format(2), s.took.format(0), s.failed, s.writes, s.restarts)
}

func (b bench) defragOnce(ctx context.Context, p *layout.Plane, side *defragSide) error {
	cluster, err := p.Cluster(p.Shards[0])
	if err != nil {
		return err
	}
	ballast := seed.Keys{Count: b.defragKeys, Size: 3000}
	if err := cluster.Call(cluster.Members[0], func(conn *grpc.ClientConn) error { return ballast.Write(ctx, conn) }); err != nil {
		return err
	}
	admin, err := p.Dir.Admin()
	if err != nil {
		return err
	}
	admin.Timeout = 0
	before := pids(p)
	kinds, err := writers.OfManyKinds(ctx, admin, func() error {
		began := time.Now()
		defer func() { side.took = append(side.took, time.Since(began).Seconds()) }()
		return side.run(ctx, p, cluster)
	})
	if err != nil {
		return err
	}
	worst := slices.MaxFunc(kinds, func(a, b *writers.Writes) int { return cmp.Compare(a.Longest.Length, b.Longest.Length) })
	side.gap = append(side.gap, worst.Longest.Length.Seconds())
	for _, w := range kinds {
		side.failed, side.writes = side.failed+len(w.Failures), side.writes+len(w.Failures)+len(w.Acked)
	}
	for name, pid := range pids(p) {
		if pid != before[name] {
			side.restarts++
		}
	}
	return nil
}

func pids(p *layout.Plane) map[string]int {
	all := map[string]int{}
	for _, process := range p.Processes() {
		all[process.Name], _ = p.Dir.Slot(process.Slot).Holder()
	}
	return all
}

func defragInService(ctx context.Context, _ *layout.Plane, cluster etcdcluster.Cluster) error {
	state := cluster.Observe(ctx)
	leader := slices.IndexFunc(state, func(m etcdcluster.MemberState) bool { return m.Leader })
	if leader < 0 {
		return fmt.Errorf("the shard has no leader: %s", state.Problems())
	}
	first, second := state[(leader+1)%3], state[(leader+2)%3]
	for _, follower := range []etcdcluster.MemberState{first, second} {
		if err := cluster.Defragment(ctx, follower.Member); err != nil {
			return err
		}
	}
	if err := cluster.MoveLeader(ctx, state[leader], first); err != nil {
		return err
	}
	return cluster.Defragment(ctx, state[leader].Member)
}
