package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"filippo.io/age"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/objstore"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/support/shard"
)

// backupKit is what both sizes share. Its planes are quiesced, so that only etcd runs.
type backupKit struct {
	bench
	s3 *testenv.S3Server
	// whole has one shard of one member, and split has two more.
	whole, split        string
	identity, recipient string
}

// backupSide is the measurements at one size.
type backupSide struct {
	bytes, objects int64
	// url and snapshot are the last that each program took.
	url, snapshot string
	part          archive.Part

	create, toS3, save, verify, extract usages
	same, other                         restoreSide
	byHand, etcdutl                     samples
}

// backup compares backups and restores with those of etcd's own tools.
func (b bench) backup(ctx context.Context) error {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return err
	}
	k := backupKit{bench: b, identity: filepath.Join(b.work, "identity"), recipient: identity.Recipient().String()}
	quiesced := func(name string, plurals ...string) string {
		path, failed := b.editedPlane(name, func(spec *v1alpha1.HostedControlPlaneSpec) {
			spec.Quiesced, spec.ControllerAvailabilityPolicy, spec.Etcd.Managed.Shards = true, v1alpha1.SingleReplica, nil
			for _, plural := range plurals {
				spec.Etcd.Managed.Shards = append(spec.Etcd.Managed.Shards, v1alpha1.ManagedEtcdShard{Name: plural, Replicas: 1, Resources: []v1alpha1.ShardResource{{Resource: plural}}})
			}
		})
		err = errors.Join(err, failed)
		return path
	}
	k.whole, k.split = quiesced("whole.yaml"), quiesced("split.yaml", "pods", "configmaps")
	if err := errors.Join(err, os.WriteFile(k.identity, []byte(identity.String()), 0o600)); err != nil {
		return err
	}
	if k.s3, err = testenv.StartS3(testenv.S3Options{}); err != nil {
		return err
	}
	defer k.s3.Stop()
	small, large := &backupSide{bytes: int64(b.largeMB) * 1e5}, &backupSide{bytes: int64(b.largeMB) * 1e6}
	for _, side := range []*backupSide{small, large} {
		if err := k.atSize(ctx, side); err != nil {
			return err
		}
	}
	return printBackups(small, large)
}

func (k backupKit) atSize(ctx context.Context, side *backupSide) error {
	backups := filepath.Join(k.work, "backups")
	side.snapshot = filepath.Join(k.work, "snapshot.db")
	source, err := k.withPlane(ctx, k.whole, func(p *layout.Plane, _ time.Duration) error {
		if err := onShard(p, shard.Default, func(conn *grpc.ClientConn) (err error) {
			side.objects, err = fill(ctx, conn, p.Record.KeyPrefix, side.bytes)
			return err
		}); err != nil {
			return fmt.Errorf("fill the database: %w", err)
		}
		return k.backUp(ctx, p, backups, side)
	})
	if err == nil {
		err = k.restores(ctx, source, side)
	}
	if err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(string(source.Dir)), os.RemoveAll(backups), os.Remove(side.snapshot))
}

func (k backupKit) backUp(ctx context.Context, p *layout.Plane, backups string, side *backupSide) error {
	// run first deletes what the same side wrote before.
	run := func(into *usages, former, program string, args ...string) (stdout string, err error) {
		if err := os.RemoveAll(former); err != nil {
			return "", err
		}
		settle()
		u, err := watch(ctx, k.s3.Env(), program, args...)
		into.add(u)
		return u.stdout, err
	}
	create := []string{"backup", "create", "--dir", string(p.Dir), "--recipient", k.recipient, "--to"}
	files, size := p.ClientFiles(p.Shards[0]), fmt.Sprint(side.bytes/1e6, " MB")
	if err := k.inTurn("backup of "+size, func() (err error) {
		side.url, err = run(&side.create, backups, k.cli, append(create, backups)...)
		return err
	}, func() error {
		_, err := run(&side.save, side.snapshot, k.etcdctl, "snapshot", "save", side.snapshot,
			"--endpoints", p.Endpoints(p.Shards[0])[0], "--cacert", files.CA, "--cert", files.Cert, "--key", files.Key)
		return err
	}); err != nil {
		return err
	}
	// These are apart, because the S3 server goes on working after it has answered.
	if err := k.inTurn("S3 and verify of "+size, func() error {
		_, err := run(&side.toS3, "", k.cli, append(create, k.s3.URL("bench"))...)
		return err
	}, func() error {
		_, err := run(&side.verify, "", k.cli, "backup", "verify", side.url, "--identity", k.identity)
		return err
	}); err != nil {
		return err
	}
	taken, err := archive.Open(ctx, location.Location{Kind: location.Directory, Path: side.url}, objstore.Access{})
	if err == nil {
		side.part = *taken.Shards[0].Snapshot
	}
	return err
}

// settle keeps one side from paying for the writes of another.
func settle() { syscall.Sync() }
