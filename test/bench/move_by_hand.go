package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/move/copier"
	"github.com/shardplane/shardplane/support/shard"
	"github.com/shardplane/shardplane/test/internal/seed"
	"github.com/shardplane/shardplane/test/internal/writers"
)

// handSide has one value a run. Times are in seconds.
type handSide struct {
	objects                     seed.ConfigMaps
	mirrorKeysPerSecond, outage samples
	moving                      kindSide
}

// moveByHand takes both baselines. The plane has the destination already, but its first apiserver is not told so.
func (b bench) moveByHand(ctx context.Context, p bare, side *handSide) error {
	ctx, cancel := context.WithTimeout(ctx, moveLimit)
	defer cancel()
	defer p.kill()
	resolved := *p.Plane.Plane
	resolved.Shards = slices.DeleteFunc(slices.Clone(p.Shards), func(s shard.Shard) bool { return s.Name == destination })
	before := &layout.Plane{Plane: &resolved, Dir: p.Dir, Ports: p.Ports}
	if err := p.reset(); err != nil {
		return err
	}
	if err := p.startEtcd(); err != nil {
		return err
	}
	if err := await(ctx, func() error { return p.checkEtcd(ctx) }); err != nil {
		return err
	}
	old, err := p.serve(ctx, before)
	if err != nil {
		return err
	}
	config, api, err := populate(ctx, before, side.objects)
	if err != nil {
		return err
	}
	kind, _ := shard.LookupKind(v1alpha1.ShardResource{Resource: "configmaps"}) // the plane routes it
	ranges := keyspace.Union(keyspace.Of(kind, p.Record.KeyPrefix)...)
	t, err := writers.During(ctx, config, func() error {
		return onShard(p.Plane, destination, func(to *grpc.ClientConn) error {
			rate, err := b.mirror(ctx, &p, keyspace.Root(p.Record.KeyPrefix)+kind.Prefix, to, side.objects.Count)
			if err != nil {
				return fmt.Errorf("etcdctl make-mirror: %w", err)
			}
			if err := copier.Erase(ctx, to, ranges); err != nil {
				return err
			}
			took, err := p.stopCopyStart(ctx, old, ranges, to)
			side.mirrorKeysPerSecond, side.outage = append(side.mirrorKeysPerSecond, rate), append(side.outage, took.Seconds())
			return err
		})
	})
	if err != nil {
		return err
	}
	side.moving.add(t.Moving)
	return await(ctx, func() error { return side.objects.Check(ctx, api) })
}

func (b *bare) stopCopyStart(ctx context.Context, old *exec.Cmd, ranges keyspace.Ranges, to *grpc.ClientConn) (time.Duration, error) {
	began := time.Now()
	if err := errors.Join(old.Process.Signal(syscall.SIGTERM), old.Wait()); err != nil {
		return 0, fmt.Errorf("stop %s: %w", kubebin.APIServer, err)
	}
	claimed, err := copier.Claim(ctx, to, 1)
	if err != nil {
		return 0, err
	}
	if err := onShard(b.Plane, shard.Default, func(from *grpc.ClientConn) error {
		return (&copier.Stream{Name: shard.Default, Source: from, To: claimed, Ranges: ranges}).Verify(ctx)
	}); err != nil {
		return 0, err
	}
	_, err = b.serve(ctx, b.Plane)
	return time.Since(began), err
}

// serve returns a ready apiserver with the routes of p.
func (b *bare) serve(ctx context.Context, p *layout.Plane) (*exec.Cmd, error) {
	cmd := exec.Command(b.programs[kubebin.APIServer], p.Flags(kubebin.APIServer)...)
	if err := b.start(kubebin.APIServer, cmd); err != nil {
		return nil, err
	}
	return cmd, await(ctx, func() error { return p.Probe(ctx, kubebin.APIServer) })
}
