package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/shardplane/shardplane/internal/apiserver/admin"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/local/layout"
)

const bareLimit = 3 * time.Minute

// startup compares `local up` in a new directory with the same programs started by hand.
func (b bench) startup(ctx context.Context) error {
	template, err := b.template(ctx, b.spec)
	if err != nil {
		return err
	}
	var ours, inOrder, atOnce samples
	bareSide := func(into *samples, waitForEtcd bool) func() error {
		return func() error {
			took, err := template.time(ctx, waitForEtcd)
			*into = append(*into, took.Seconds())
			return err
		}
	}
	if err := b.inTurn("start-up", bareSide(&inOrder, true), bareSide(&atOnce, false), func() error {
		return b.measure(ctx, b.spec, func(_ *layout.Plane, took time.Duration) error {
			ours = append(ours, took.Seconds())
			return nil
		})
	}); err != nil {
		return err
	}
	return printTable(fmt.Sprintf("Seconds from nothing to a ready plane of %d shards", len(template.Shards)),
		"shardplane local up\t"+ours.format(2),
		"bare, apiserver after etcd\t"+inOrder.format(2),
		"bare, apiserver with etcd\t"+atOnce.format(2),
		fmt.Sprintf("ratio to the faster bare start\t%.2f", ours.median()/min(inOrder.median(), atOnce.median())))
}

func (b *bare) time(ctx context.Context, waitForEtcd bool) (took time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, bareLimit)
	defer cancel()
	if err := b.reset(); err != nil {
		return 0, err
	}
	defer b.kill()
	// Each step is skipped after a failure.
	start := func(name, path string, args ...string) {
		if err == nil {
			err = b.start(name, exec.Command(path, args...))
		}
	}
	until := func(check func() error) {
		if err == nil {
			err = await(ctx, check)
		}
	}

	began := time.Now()
	err = b.startEtcd()
	if waitForEtcd {
		until(func() error { return b.checkEtcd(ctx) })
	}
	start(kubebin.APIServer, b.programs[kubebin.APIServer], b.Flags(kubebin.APIServer)...)
	until(func() error { return b.Probe(ctx, kubebin.APIServer) })
	controllers := []string{kubebin.ControllerManager, kubebin.Scheduler}
	for _, name := range controllers {
		start(name, b.programs[name], b.Flags(name)...)
	}
	for _, name := range controllers {
		until(func() error { return b.checkLeads(ctx, name) })
	}
	until(func() error { return b.checkEtcd(ctx) })
	return time.Since(began), err
}

// checkLeads returns nil once a controller has begun its work, which is what `local up` waits for.
func (b *bare) checkLeads(ctx context.Context, program string) error {
	config, err := b.Dir.Admin()
	if err != nil {
		return err
	}
	api, err := admin.New(config, func() {})
	if err != nil {
		return err
	}
	if lease, err := api.Lease(ctx, program); err != nil || lease.Renewed.IsZero() || !api.HasDefaultAccount(ctx) {
		return cmp.Or(err, errors.New(program+" does not lead yet"))
	}
	return b.Probe(ctx, program)
}
