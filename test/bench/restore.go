package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/local/layout"
)

type restoreSide struct {
	// seconds are until every etcd serves.
	seconds         samples
	cli, supervisor usages
}

// restores needs the source to be stopped, as the baseline takes over its certificates and its configuration.
func (k backupKit) restores(ctx context.Context, source *layout.Plane, side *backupSide) error {
	if side.bytes < 500e6 {
		k.runs *= 3 // each side's election takes up to a second at random, which is as long as all the rest
	}
	return k.inTurn(fmt.Sprint("restore of ", side.bytes/1e6, " MB"),
		func() error { return k.restore(ctx, k.whole, side, &side.same) },
		func() error { return k.restoreByHand(ctx, &bare{Plane: source, cli: k.cli}, side) },
		func() error { return k.restore(ctx, k.split, side, &side.other) },
		func() error {
			settle()
			u, err := watch(ctx, nil, k.cli, "backup", "extract", side.url, "-n", "team-7", "--secrets", "--identity", k.identity)
			side.extract.add(u)
			return err
		})
}

func (k backupKit) restore(ctx context.Context, spec string, side *backupSide, into *restoreSide) (err error) {
	path, err := os.MkdirTemp(k.work, "restored-")
	if err != nil {
		return err
	}
	dir := layout.Dir(path)
	defer func() {
		err = errors.Join(err, k.shardplane(context.WithoutCancel(ctx), "local", "down", "--dir", path), os.RemoveAll(path))
	}()
	waiting, giveUp := context.WithTimeout(ctx, bareLimit)
	defer giveUp()
	settle()
	began, ended := time.Now(), make(chan error, 1)
	go func() {
		u, err := watch(ctx, nil, k.cli, "local", "up", "-f", spec, "--dir", path, "--restore", side.url, "--identity", k.identity)
		if into.cli.add(u); err != nil {
			giveUp()
		}
		ended <- err
	}()
	founded := make(chan memory)
	go func() {
		var most memory
		for ; waiting.Err() == nil; time.Sleep(usagePoll) {
			pid, _ := dir.Slot(layout.Supervisor).Holder()
			most.raise(memoryOf(pid))
		}
		founded <- most
	}()
	var p *layout.Plane
	err = await(waiting, func() (err error) {
		if p, err = dir.Load(); err != nil {
			return err
		}
		return serves(waiting, p)
	})
	into.seconds = append(into.seconds, time.Since(began).Seconds())
	giveUp()
	into.supervisor.add(usage{memory: <-founded})
	if err := errors.Join(<-ended, err); err != nil {
		return err
	}
	return holdsAll(ctx, p, side.objects)
}

func (k backupKit) restoreByHand(ctx context.Context, p *bare, side *backupSide) error {
	ctx, cancel := context.WithTimeout(ctx, bareLimit)
	defer cancel()
	cluster, err := p.Cluster(p.Shards[0])
	if err != nil {
		return err
	}
	m := cluster.Members[0]
	data := p.Member(p.Shards[0], m.Name).DataDir()
	if err := os.RemoveAll(data); err != nil {
		return err
	}
	defer p.kill()
	settle()
	began := time.Now()
	u, err := watch(ctx, nil, k.etcdutl, "snapshot", "restore", side.snapshot, "--data-dir", data,
		"--name", m.Name, "--initial-cluster", m.Name+"="+m.PeerURL, "--initial-advertise-peer-urls", m.PeerURL)
	if err == nil {
		err = p.startEtcd()
	}
	if err == nil {
		err = await(ctx, func() error { return serves(ctx, p.Plane) })
	}
	if err != nil {
		return err
	}
	side.byHand, side.etcdutl = append(side.byHand, time.Since(began).Seconds()), append(side.etcdutl, u.wall.Seconds())
	return holdsAll(ctx, p.Plane, side.objects)
}

// serves returns nil once every shard answers a linearizable read.
func serves(ctx context.Context, p *layout.Plane) error {
	_, err := countKeys(ctx, p, "none")
	return err
}

func holdsAll(ctx context.Context, p *layout.Plane, objects int64) error {
	found, err := countKeys(ctx, p, "pods", "configmaps", "secrets")
	if err == nil && found != objects {
		return fmt.Errorf("%d objects were backed up, and %d were restored", objects, found)
	}
	return err
}

func countKeys(ctx context.Context, p *layout.Plane, plurals ...string) (count int64, _ error) {
	for _, s := range p.Shards {
		for _, plural := range plurals {
			keys := keyspace.Folder(keyspace.Root(p.Record.KeyPrefix) + plural)
			if err := onShard(p, s.Name, func(conn *grpc.ClientConn) error {
				got, err := pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte(keys.Start), RangeEnd: []byte(keys.End), CountOnly: true})
				count += got.GetCount()
				return err
			}); err != nil {
				return 0, err
			}
		}
	}
	return count, nil
}
