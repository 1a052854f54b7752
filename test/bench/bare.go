package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"time"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/proc"
	"github.com/shardplane/shardplane/internal/local/supervisor"
)

const barePoll = 25 * time.Millisecond

// bare runs a stopped plane's programs with its certificates and flags, and nothing around them.
type bare struct {
	*layout.Plane
	cli      string
	programs map[string]string
	running  []*exec.Cmd
}

// template starts a plane once, which fetches and warms the programs and leaves certificates.
func (b bench) template(ctx context.Context, spec string) (bare, error) {
	p, err := b.withPlane(ctx, spec, func(*layout.Plane, time.Duration) error { return nil })
	if err != nil {
		return bare{}, err
	}
	programs, err := kubebin.Find(ctx, p.Record.Version, nil, layout.Programs...)
	return bare{Plane: p, cli: b.cli, programs: programs}, err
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
		if state := cluster.Observe(ctx); !state.AllHealthy() {
			return errors.New(state.Problems())
		}
	}
	return nil
}

func (b *bare) startEtcd() error {
	for _, s := range b.Shards {
		for _, name := range s.MemberNames() {
			if err := b.start(name, exec.Command(b.cli, supervisor.MemberCommand, b.Dir.EtcdConfig(name))); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bare) kill() {
	for _, cmd := range b.running {
		_, _ = cmd.Process.Kill(), cmd.Wait()
	}
	b.running = nil
}

// await looks at a short and even pace, because the wait is being timed.
func await(ctx context.Context, check func() error) error {
	for {
		problem := check()
		if problem == nil {
			return nil
		}
		if time.Sleep(barePoll); ctx.Err() != nil {
			return errors.Join(ctx.Err(), problem)
		}
	}
}
