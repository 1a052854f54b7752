package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"filippo.io/age"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/support/shard"
	"github.com/shardplane/shardplane/test/internal/seed"
)

// recordKit stores changes in a directory, so that no S3 server takes the processors.
type recordKit struct {
	bench
	identity, store string
	settings        v1alpha1.BackupSettings
}

// continuous measures what recording costs a plane, and how quickly changes are replayed.
func (b bench) continuous(ctx context.Context) error {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return err
	}
	k := recordKit{bench: b, identity: filepath.Join(b.work, "changes-identity"), store: filepath.Join(b.work, "changes")}
	k.settings = v1alpha1.BackupSettings{To: k.store, Recipients: []string{identity.Recipient().String()}}
	if err := os.WriteFile(k.identity, []byte(identity.String()), 0o600); err != nil {
		return err
	}
	if err := k.cost(ctx); err != nil {
		return err
	}
	rows := []string{"changes\trecorder, MiB of its own\trestore, s\tchanges a second\trestore, MiB of its own"}
	for _, count := range []int{100_000, 1_000_000} {
		row, err := k.replay(ctx, count)
		if err != nil {
			return err
		}
		rows = append(rows, row)
	}
	return printTable("A new plane from an empty snapshot and changes of 1 KiB", rows...)
}

func (k recordKit) spec(name string, recorded, quiesced bool) (string, error) {
	return k.editedPlane(name, func(spec *v1alpha1.HostedControlPlaneSpec) {
		spec.Etcd.Managed.Shards, spec.Quiesced, spec.Configuration.ControllerManager.Flags = nil, quiesced, idleControllers
		if recorded {
			spec.Backups = v1alpha1.Backups{BackupSettings: k.settings, Continuous: &v1alpha1.ContinuousBackup{}}
		}
	})
}

// awaitRecorded returns the recorder's memory, once it has stored all that was written.
func awaitRecorded(ctx context.Context, p *layout.Plane) (most memory, _ error) {
	called := time.Now()
	err := await(ctx, func() error {
		pid, _ := p.Dir.Slot(layout.Recorder).Holder()
		most.raise(memoryOf(pid))
		s, err := p.Dir.RecorderStatus()
		if err == nil && !slices.ContainsFunc(s.Restorable, func(s archive.Span) bool { return s.Until.After(called) }) {
			err = errors.New("the recorder lags: " + s.Problem)
		}
		return err
	})
	return most, err
}

func (k recordKit) cost(ctx context.Context) error {
	plain, err := k.spec("unrecorded.yaml", false, false)
	recorded, failed := k.spec("recorded.yaml", true, false)
	if err = errors.Join(err, failed); err != nil {
		return err
	}
	var rates [2]samples
	var own samples
	if err := k.inTurn("writes beside the recorder", func() error {
		return k.measure(ctx, plain, func(without *layout.Plane, _ time.Duration) error {
			return k.measure(ctx, recorded, func(with *layout.Plane, _ time.Duration) error {
				if _, err := awaitRecorded(ctx, with); err != nil {
					return err
				}
				rate, err := k.throughputs(ctx, without, with)
				if err != nil {
					return err
				}
				most, err := awaitRecorded(ctx, with)
				rates[0], rates[1], own = append(rates[0], rate[0]), append(rates[1], rate[1]), append(own, float64(most.anonymous)/1024)
				return err
			})
		})
	}); err != nil {
		return err
	}
	return printTable(fmt.Sprintf("%d writers creating ConfigMaps of 1 KiB", manyWriters), "\ta second\trecorder, MiB of its own",
		"without continuous backup\t"+rates[0].format(0), "with it\t"+rates[1].format(0)+"\t"+own.format(0), fmt.Sprintf("ratio\t%.2f", rates[1].median()/rates[0].median()))
}

func (k recordKit) replay(ctx context.Context, count int) (row string, _ error) {
	recorded, err := k.spec("recorded.yaml", true, false)
	quiet, failed := k.spec("recorded-quiesced.yaml", true, true)
	restored, unwritten := k.spec("restored.yaml", false, true)
	if err = errors.Join(err, failed, unwritten, os.RemoveAll(k.store)); err != nil {
		return "", err
	}
	var recorder memory
	if err := k.measure(ctx, recorded, func(p *layout.Plane, _ time.Duration) error {
		// An apiserver would cache them all, which is not what is measured.
		if err := k.shardplane(ctx, "local", "up", "-f", quiet, "--dir", string(p.Dir)); err != nil {
			return err
		}
		if _, err := awaitRecorded(ctx, p); err != nil {
			return err
		}
		objects, written := seed.ConfigMaps{Namespace: metav1.NamespacePublic, Count: count, Size: 1024}, make(chan error, 1)
		go func() {
			written <- onShard(p, shard.Default, func(conn *grpc.ClientConn) error { return objects.Write(ctx, conn, p.Record.KeyPrefix) })
		}()
		for pid, _ := p.Dir.Slot(layout.Recorder).Holder(); len(written) == 0; time.Sleep(usagePoll) {
			recorder.raise(memoryOf(pid))
		}
		most, err := awaitRecorded(ctx, p)
		recorder.raise(most)
		return errors.Join(<-written, err)
	}); err != nil {
		return "", err
	}
	folders, _ := filepath.Glob(filepath.Join(k.store, "*", "*")) // the pattern is sound
	var restores usages
	err = k.inTurn(fmt.Sprint("replay of ", count), func() error {
		dir := filepath.Join(k.work, "replayed")
		settle()
		u, err := watch(ctx, nil, k.cli, "local", "up", "-f", restored, "--dir", dir, "--restore", folders[0], "--at", "latest", "--identity", k.identity)
		restores.add(u)
		if err == nil {
			err = expectKeys(ctx, layout.Dir(dir), count)
		}
		return errors.Join(err, k.shardplane(context.WithoutCancel(ctx), "local", "down", "--dir", dir), os.RemoveAll(dir))
	})
	return fmt.Sprintf("%d\t%d\t%s\t%.0f\t%s", count, recorder.anonymous/1024, restores.seconds.format(1),
		float64(count)/restores.seconds.median(), restores.anonymousMiB.format(0)), err
}

func expectKeys(ctx context.Context, dir layout.Dir, count int) error {
	p, err := dir.Load()
	if err != nil {
		return err
	}
	folder := keyspace.Folder(keyspace.Root(p.Record.KeyPrefix) + "configmaps")
	return onShard(p, shard.Default, func(conn *grpc.ClientConn) error {
		got, err := pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte(folder.Start), RangeEnd: []byte(folder.End), CountOnly: true})
		if err == nil && got.Count < int64(count) {
			err = fmt.Errorf("only %d of %d objects were restored", got.Count, count)
		}
		return err
	})
}
