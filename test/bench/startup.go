package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/shardplane/shardplane/internal/kubebin"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/proc"
	"github.com/shardplane/shardplane/internal/local/supervisor"
)

const (
	startupBar = 1.5
	barePoll   = 25 * time.Millisecond
	bareLimit  = 3 * time.Minute
)

// startup compares `local up` in a new directory with the same programs started by hand.
func (b bench) startup(ctx context.Context) error {
	// This first start fetches and warms the programs, and leaves the bare side its certificates.
	template, err := b.withPlane(ctx, b.spec, func(*layout.Plane, time.Duration) error { return nil })
	if err != nil {
		return err
	}
	programs, err := kubebin.Find(ctx, template.Record.Version, nil, layout.Programs...)
	if err != nil {
		return err
	}
	var ours, inOrder, atOnce samples
	bareSide := func(into *samples, waitForEtcd bool) func() error {
		return func() error {
			took, err := (&bare{Plane: template, cli: b.cli, programs: programs}).time(ctx, waitForEtcd)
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
		fmt.Sprintf("ratio to the faster bare start\t%.2f (the bar is %.1f at most)", ours.median()/min(inOrder.median(), atOnce.median()), startupBar))
}

// bare runs a stopped plane's programs with its certificates and flags, and nothing around them.
type bare struct {
	*layout.Plane
	cli      string
	programs map[string]string
	running  []*exec.Cmd
}

func (b *bare) time(ctx context.Context, waitForEtcd bool) (took time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, bareLimit)
	defer cancel()
	if err := b.reset(); err != nil {
		return 0, err
	}
	defer func() {
		for _, cmd := range b.running {
			_, _ = cmd.Process.Kill(), cmd.Wait()
		}
	}()
	// Each step is skipped after a failure.
	start := func(name, path string, args ...string) {
		if err == nil {
			err = b.start(name, exec.Command(path, args...))
		}
	}
	await := func(check func() error) {
		for err == nil {
			problem := check()
			if problem == nil {
				return
			}
			if time.Sleep(barePoll); ctx.Err() != nil {
				err = errors.Join(ctx.Err(), problem)
			}
		}
	}

	began := time.Now()
	for _, s := range b.Shards {
		for _, name := range s.MemberNames() {
			start(name, b.cli, supervisor.MemberCommand, b.Dir.EtcdConfig(name))
		}
	}
	if waitForEtcd {
		await(func() error { return b.checkEtcd(ctx) })
	}
	start(kubebin.APIServer, b.programs[kubebin.APIServer], b.Flags(kubebin.APIServer)...)
	await(func() error { return b.Probe(ctx, kubebin.APIServer) })
	controllers := []string{kubebin.ControllerManager, kubebin.Scheduler}
	for _, name := range controllers {
		start(name, b.programs[name], b.Flags(name)...)
	}
	for _, name := range controllers {
		await(func() error { return b.CheckController(ctx, name) })
	}
	await(func() error { return b.checkEtcd(ctx) })
	return time.Since(began), err
}

// reset empties every member, and lets etcd bootstrap in its usual way.
func (b *bare) reset() error {
	for _, s := range b.Shards {
		for _, name := range s.MemberNames() {
			path := b.Dir.EtcdConfig(name)
			config, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			config = bytes.Replace(config, []byte("initial-cluster-state: existing"), []byte("initial-cluster-state: new"), 1)
			if err := errors.Join(os.WriteFile(path, config, 0o600), os.RemoveAll(b.Member(s, name).DataDir())); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bare) start(name string, cmd *exec.Cmd) error {
	log, err := os.Create(b.Dir.Log(name))
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = log, log
	proc.Tether(cmd)
	if err = cmd.Start(); err == nil {
		b.running = append(b.running, cmd)
	}
	return errors.Join(err, log.Close())
}

func (b *bare) checkEtcd(ctx context.Context) error {
	for _, s := range b.Shards {
		cluster, err := b.Cluster(s)
		if err != nil {
			return err
		}
		if state := cluster.Observe(ctx); !state.Whole() {
			return errors.New(state.Problems())
		}
	}
	return nil
}
