package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/test/internal/tenant"
)

const (
	// writeInterval is kept whether or not earlier writes have returned, so that a stall counts
	// against every write that it would have held up.
	writeInterval = 20 * time.Millisecond
	writeLimit    = 30 * time.Second
	rampUp        = 2 * time.Second
)

// stormSide has one value a run. Latencies are in milliseconds.
type stormSide struct {
	name, spec                string
	calmP99, p50, p99, events samples
	failed, writes            int
}

// storm compares ConfigMap writes amid Events on the sharded plane, and on the same plane without shards.
func (b bench) storm(ctx context.Context) error {
	plain, err := b.editedSpec("unsharded.yaml", func(etcd *v1alpha1.ManagedEtcdSpec) { etcd.Shards = nil })
	if err != nil {
		return err
	}
	sharded, unsharded := &stormSide{name: "sharded", spec: b.spec}, &stormSide{name: "unsharded", spec: plain}
	run := func(side *stormSide) func() error {
		return func() error {
			once := func(p *layout.Plane, _ time.Duration) error { return b.stormOnce(ctx, p, side) }
			if b.delay > 0 {
				return b.measureDelayed(ctx, side.spec, once)
			}
			return b.measure(ctx, side.spec, once)
		}
	}
	if err := b.inTurn("storm", run(sharded), run(unsharded)); err != nil {
		return err
	}
	return printTable(fmt.Sprintf("Milliseconds for a ConfigMap write, while the same account keeps %d Events under way", b.senders),
		"\tp99 before the storm\tp50\tp99\tfailed writes\tEvents stored a second",
		sharded.row(), unsharded.row(),
		fmt.Sprintf("ratio\t%.2f\t%.2f\t%.2f\t\t%.2f", sharded.calmP99.median()/unsharded.calmP99.median(),
			sharded.p50.median()/unsharded.p50.median(), sharded.p99.median()/unsharded.p99.median(), sharded.events.median()/unsharded.events.median()))
}

func (s *stormSide) row() string {
	return fmt.Sprintf("%s\t%s\t%s\t%s\t%d of %d\t%s", s.name, s.calmP99.format(1), s.p50.format(1), s.p99.format(1), s.failed, s.writes, s.events.format(0))
}

func (b bench) stormOnce(ctx context.Context, p *layout.Plane, side *stormSide) error {
	admin, err := exemptAdmin(p)
	if err != nil {
		return err
	}
	account, err := tenant.New(ctx, admin, "bench")
	if err != nil {
		return err
	}
	time.Sleep(rampUp)
	calm, failed := writeConfigMaps(ctx, account, b.window/2)
	if failed > 0 {
		return errors.Join(ctx.Err(), fmt.Errorf("%d writes failed before any storm", failed))
	}

	storm, err := account.Storm(ctx, b.senders, tenant.Events)
	if err != nil {
		return err
	}
	defer storm.Stop()
	time.Sleep(rampUp)
	began, before := time.Now(), storm.Stored.Load()
	latencies, failed := writeConfigMaps(ctx, account, b.window)
	stored := storm.Stored.Load() - before
	if stored == 0 {
		return errors.Join(ctx.Err(), errors.New("no Event was stored, so there was no storm"))
	}
	side.events = append(side.events, float64(stored)/time.Since(began).Seconds())
	side.calmP99 = append(side.calmP99, calm.quantile(0.99))
	side.p50, side.p99 = append(side.p50, latencies.median()), append(side.p99, latencies.quantile(0.99))
	side.failed, side.writes = side.failed+failed, side.writes+len(latencies)
	return ctx.Err()
}

func writeConfigMaps(ctx context.Context, account *tenant.Account, window time.Duration) (latencies samples, failed int) {
	return pace(ctx, writeInterval, window, func(ctx context.Context, _ int) error {
		configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}, Data: map[string]string{"key": "value"}}
		_, err := account.Client.CoreV1().ConfigMaps(tenant.Namespace).Create(ctx, configMap, metav1.CreateOptions{})
		return err
	})
}

// pace times each write from when it was due. One that fails counts as having taken writeLimit.
func pace(ctx context.Context, every, window time.Duration, write func(ctx context.Context, i int) error) (latencies samples, failed int) {
	latencies = make(samples, max(1, window/every))
	errs := make([]error, len(latencies))
	var writers sync.WaitGroup
	began := time.Now()
	for i := 0; i < len(latencies) && ctx.Err() == nil; i++ {
		due := began.Add(time.Duration(i) * every)
		time.Sleep(time.Until(due))
		writers.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, writeLimit)
			defer cancel()
			errs[i] = write(ctx, i)
			latencies[i] = time.Since(due).Seconds() * 1000
		})
	}
	writers.Wait()
	for i, err := range errs {
		if err != nil {
			latencies[i] = writeLimit.Seconds() * 1000
			failed++
		}
	}
	return latencies, failed
}
