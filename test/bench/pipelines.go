package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/test/internal/schemaless"
)

const (
	pipelineGroup = "tekton.dev"
	// Each of the runners creates an object, and updates it runUpdates times as it grows.
	runners, runUpdates = 4, 12
	// fillLimit ends a run in which the quota does not fill.
	fillLimit = 3 * time.Minute
)

var pipelineQuota = resource.MustParse("384Mi")

// pipelineSide has one value a run.
type pipelineSide struct {
	name                 string
	p99, seconds, failed samples
}

// pipelines compares a cluster's writes beside a CI system's, with and without a shard for its kinds.
func (b bench) pipelines(ctx context.Context) error {
	own := v1alpha1.ManagedEtcdShard{
		Name: "pipelines", Replicas: 1, Quota: &pipelineQuota,
		Resources: []v1alpha1.ShardResource{{APIGroup: pipelineGroup, Resource: v1alpha1.AllResources}},
	}
	unsharded, sharded := &pipelineSide{name: "unsharded"}, &pipelineSide{name: "sharded"}
	var runs []func() error
	for side, shards := range map[*pipelineSide][]v1alpha1.ManagedEtcdShard{unsharded: nil, sharded: {own}} {
		spec, err := b.editedSpec(side.name+"-pipelines.yaml", func(etcd *v1alpha1.ManagedEtcdSpec) { etcd.Shards, etcd.Quota = shards, &pipelineQuota })
		if err != nil {
			return err
		}
		runs = append(runs, func() error {
			return b.measure(ctx, spec, func(p *layout.Plane, _ time.Duration) error { return b.pipelinesOnce(ctx, p, side) })
		})
	}
	if err := b.inTurn("pipelines", runs...); err != nil {
		return err
	}
	slow, fast := unsharded.p99.median(), sharded.p99.median()
	b.chart.add("Those kinds: p99 of writes while a CI system's custom resources fill the quota", " ms", max(slow, fast),
		bar{unsharded.name, slow}, bar{sharded.name, fast})
	b.chart.add("Writes of those kinds that fail once it is full", "%", 100,
		bar{unsharded.name, unsharded.failed.median()}, bar{sharded.name, sharded.failed.median()})
	return printTable(fmt.Sprintf("The writes of %d nodes, while custom resources of 20 to 100 KB fill a quota of %s", nodeCount, &pipelineQuota),
		"\tp99 until then, ms\tseconds until then\tfailed from then on, %", unsharded.row(), sharded.row(), fmt.Sprintf("ratio\t%.2f", fast/slow))
}

func (s *pipelineSide) row() string {
	return fmt.Sprintf("%s\t%s\t%s\t%s", s.name, s.p99.format(0), s.seconds.format(0), s.failed.format(1))
}

func (b bench) pipelinesOnce(ctx context.Context, p *layout.Plane, side *pipelineSide) error {
	admin, err := unlimited(p)
	if err != nil {
		return err
	}
	load, err := newClusterLoad(ctx, admin)
	if err != nil {
		return err
	}
	taskRuns, err := schemaless.Define(ctx, admin, pipelineGroup, "TaskRun", "taskruns")
	if err != nil {
		return err
	}
	var full atomic.Bool
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithTimeout(ctx, fillLimit)
	defer cancel()
	for runner := range runners {
		running.Go(func() { runTasks(ctx, taskRuns, runner, &full) })
	}

	var latencies samples
	for began := time.Now(); ; {
		kinds := load.run(ctx, time.Second)
		if full.Load() {
			side.seconds = append(side.seconds, time.Since(began).Seconds())
			break
		}
		for i, kind := range kinds {
			if latencies = append(latencies, kind.latencies...); kind.failed > 0 {
				return errors.Join(ctx.Err(), fmt.Errorf("%d writes of %s failed before the quota was full", kind.failed, kindNames[i]))
			}
		}
	}
	side.p99 = append(side.p99, latencies.quantile(0.99))
	side.failed = append(side.failed, failedPercent(load.run(ctx, b.window/2)))
	return ctx.Err()
}

// runTasks goes on when the quota is full, as a CI system would.
func runTasks(ctx context.Context, taskRuns dynamic.ResourceInterface, runner int, full *atomic.Bool) {
	random := rand.New(rand.NewPCG(uint64(runner), 0))
	for n := 0; ctx.Err() == nil; n++ {
		run, final := schemaless.Object(pipelineGroup, "TaskRun", fmt.Sprint("run-", runner, "-", n)), 40_000+random.IntN(60_000)
		run.Object["log"] = strings.Repeat("x", 20_000)
		run, err := taskRuns.Create(ctx, run, metav1.CreateOptions{})
		for step := 1; step <= runUpdates && err == nil; step++ {
			run.Object["log"] = strings.Repeat("x", 20_000+(final-20_000)*step/runUpdates)
			run, err = taskRuns.Update(ctx, run, metav1.UpdateOptions{})
		}
		if err != nil {
			full.CompareAndSwap(false, strings.Contains(err.Error(), "database space exceeded"))
			time.Sleep(100 * time.Millisecond)
		}
	}
}
