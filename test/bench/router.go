package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/local/layout"
)

const (
	manyWriters = 32
	// turns are how often each run passes from one plane to the other, so that the machine's drift falls on both.
	turns = 8
)

// idleControllers leaves out those that would take the processors to follow a benchmark's objects.
var idleControllers = map[string]string{"controllers": "-garbagecollector,-resourcequota,-root-ca-cert-publisher"}

var kibibyte = map[string]string{"data": strings.Repeat("x", 1024)}

func unlimited(p *layout.Plane) (*rest.Config, error) {
	admin, err := p.Dir.Admin()
	if err == nil {
		admin.Timeout = 0
	}
	return admin, err
}

// besideDirect runs a plane without the router and one with it, which have only the default shard.
func (b bench) besideDirect(ctx context.Context, flags map[string]string, use func(direct, routed *layout.Plane) error) error {
	var specs [2]string
	for i, policy := range []v1alpha1.RouterPolicy{v1alpha1.RouterAuto, v1alpha1.RouterAlways} {
		var err error
		if specs[i], err = b.editedPlane(string(policy)+".yaml", func(spec *v1alpha1.HostedControlPlaneSpec) {
			spec.Etcd.Router, spec.Etcd.Managed.Shards, spec.Configuration.APIServer.Flags = policy, nil, flags
			spec.Configuration.ControllerManager.Flags = idleControllers
		}); err != nil {
			return err
		}
	}
	return b.measure(ctx, specs[0], func(direct *layout.Plane, _ time.Duration) error {
		return b.measure(ctx, specs[1], func(routed *layout.Plane, _ time.Duration) error { return use(direct, routed) })
	})
}

// routerSide has one value a run.
type routerSide struct {
	write, delivery, throughput samples
}

// router compares writes of ConfigMaps through the router with those of a direct plane.
func (b bench) router(ctx context.Context) error {
	var sides [2]routerSide
	if err := b.inTurn("router", func() error {
		return b.besideDirect(ctx, nil, func(direct, routed *layout.Plane) error { return b.routerOnce(ctx, &sides, direct, routed) })
	}); err != nil {
		return err
	}
	row := func(name string, s routerSide) string {
		return fmt.Sprintf("%s\t%s\t%s\t%s", name, s.write.format(2), s.delivery.format(2), s.throughput.format(0))
	}
	direct, routed := sides[0], sides[1]
	return printTable("Creating ConfigMaps of 1 KiB", fmt.Sprintf("\tone writer, median ms\tuntil a watcher has it, ms\t%d writers, a second", manyWriters),
		row("direct", direct), row("through the router", routed),
		fmt.Sprintf("difference, and ratio\t%+.2f\t%+.2f\t%.2f", routed.write.median()-direct.write.median(),
			routed.delivery.median()-direct.delivery.median(), routed.throughput.median()/direct.throughput.median()))
}

func (b bench) routerOnce(ctx context.Context, sides *[2]routerSide, planes ...*layout.Plane) error {
	apis, err := configMapsOf(planes)
	if err != nil {
		return err
	}
	time.Sleep(rampUp)
	var writes, deliveries [2]samples
	for turn := range 2 * turns {
		side := turn % 2
		written, delivered, err := writeAlone(ctx, apis[side], b.window/2/turns)
		if err != nil {
			return err
		}
		writes[side], deliveries[side] = append(writes[side], written...), append(deliveries[side], delivered...)
	}
	rates, err := b.throughputs(ctx, planes...)
	if err != nil {
		return err
	}
	for i := range sides {
		s := &sides[i]
		s.write, s.delivery = append(s.write, writes[i].median()), append(s.delivery, deliveries[i].median())
		s.throughput = append(s.throughput, rates[i])
	}
	return nil
}

func configMapsOf(planes []*layout.Plane) (apis []corev1client.ConfigMapInterface, _ error) {
	for _, p := range planes {
		admin, err := unlimited(p)
		if err != nil {
			return nil, err
		}
		apis = append(apis, corev1client.NewForConfigOrDie(admin).ConfigMaps(metav1.NamespacePublic))
	}
	return apis, nil
}

// throughputs returns the writes a second of two planes, taken in turns.
func (b bench) throughputs(ctx context.Context, planes ...*layout.Plane) (rates [2]float64, _ error) {
	apis, err := configMapsOf(planes)
	for turn := 0; turn < 2*turns && err == nil; turn++ {
		var rate float64
		side := (turn + turn/2) % 2
		rate, err = writeTogether(ctx, apis[side], b.window/turns)
		rates[side] += rate / turns
	}
	return rates, err
}

func createOne(ctx context.Context, api corev1client.ConfigMapInterface) (*corev1.ConfigMap, error) {
	return api.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}, Data: kibibyte}, metav1.CreateOptions{})
}

// writeAlone returns the milliseconds from each write's start until its answer, and until its event.
func writeAlone(ctx context.Context, api corev1client.ConfigMapInterface, window time.Duration) (written, delivered samples, _ error) {
	first, err := createOne(ctx, api)
	if err != nil {
		return nil, nil, err
	}
	watch, err := api.Watch(ctx, metav1.ListOptions{ResourceVersion: first.ResourceVersion})
	if err != nil {
		return nil, nil, err
	}
	defer watch.Stop()
	arrivals := make(chan time.Time, 1)
	go func() {
		defer close(arrivals)
		for range watch.ResultChan() {
			arrivals <- time.Now()
		}
	}()
	for end := time.Now().Add(window); time.Now().Before(end); {
		began := time.Now()
		if _, err := createOne(ctx, api); err != nil {
			return nil, nil, err
		}
		written = append(written, time.Since(began).Seconds()*1000)
		arrived, open := <-arrivals
		if !open {
			return nil, nil, errors.New("the watch has ended")
		}
		delivered = append(delivered, arrived.Sub(began).Seconds()*1000)
	}
	return written, delivered, nil
}

// writeTogether returns the writes a second.
func writeTogether(ctx context.Context, api corev1client.ConfigMapInterface, window time.Duration) (float64, error) {
	var writers errgroup.Group
	var written atomic.Int64
	began := time.Now()
	for range manyWriters {
		writers.Go(func() (err error) {
			for ; err == nil && time.Since(began) < window; written.Add(1) {
				_, err = createOne(ctx, api)
			}
			return err
		})
	}
	err := writers.Wait()
	return float64(written.Load()) / time.Since(began).Seconds(), err
}
