package restore

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/owners"
	"github.com/shardplane/shardplane/internal/backup/replay"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

func (j Job) reader() replay.Job {
	return replay.Job{Access: j.Access, Identities: j.Identities, Dir: j.Dir, Step: j.Step}
}

func (j Job) stageBackup(ctx context.Context, b *archive.Backup) (*record.Origin, credentials.Set, error) {
	origin, err := j.admit(ctx, b.Manifest, b)
	if err != nil {
		return nil, nil, err
	}
	state, err := j.reader().Backup(ctx, b)
	if err != nil {
		return nil, nil, err
	}
	keys, err := j.stageState(ctx, state, origin)
	return origin, keys, err
}

// stageTime takes a plane's folder of backups.
func (j Job) stageTime(ctx context.Context, from location.Location, at string) (_ *record.Origin, _ credentials.Set, err error) {
	request := replay.Request{From: from}
	if request.At, err = record.ParseRestoreTime(at); err != nil {
		return nil, nil, err
	}
	if j.Record.Restore.InPlace() {
		request.Own = &archive.Plane{ID: j.Record.ID, Owner: j.Record.Owner.UID}
	}
	if earlier := j.Record.Restore.Origin; earlier != nil {
		request.Pinned = earlier.Pin
	}
	moment, err := j.reader().Find(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	origin, err := j.admit(ctx, moment.Manifest, moment.Base)
	if err != nil {
		return nil, nil, err
	}
	origin.Pin = &moment.Pin
	state, err := j.reader().Replay(ctx, moment)
	if err != nil {
		return nil, nil, err
	}
	keys, err := j.stageState(ctx, state, origin)
	return origin, keys, err
}

// admit refuses data that cannot be this plane's, before any snapshot is read. base has its spec.
func (j Job) admit(ctx context.Context, m *archive.Manifest, base *archive.Backup) (*record.Origin, error) {
	origin, err := originOf(m, time.Now())
	if err != nil {
		return nil, err
	}
	former, err := archive.UnpackJSON[v1alpha1.HostedControlPlane](ctx, base, base.Spec, j.Identities)
	if err != nil {
		return nil, err
	}
	origin.InMemory = record.KindsInMemory(&former.Spec)
	if err := j.fits(origin); err != nil {
		return nil, err
	}
	keys, err := archive.UnpackJSON[archive.Keys](ctx, base, base.Keys, j.Identities)
	if err == nil {
		_, err = j.keysOf(ctx, keys, m.Plane)
	}
	return origin, err
}

// stageState makes the seeds, and adds to the origin what that has taken.
func (j Job) stageState(ctx context.Context, s replay.State, origin *record.Origin) (credentials.Set, error) {
	keys, err := j.keysOf(ctx, s.Keys, s.Plane)
	if err != nil {
		return nil, err
	}
	var expired []string
	if expired, origin.Rotations = keys.Items.DropExpired(keys.Rotations, time.Now()); len(expired) > 0 {
		origin.Summary += fmt.Sprintf(", with a new %s, as the backup's has expired", strings.Join(expired, " and "))
	}
	pieces := map[string]piece{}
	var shards []owners.Shard
	for i, place := range s.Layout().Places {
		p := piece{database: s.Databases[place.Name]}
		if s.Replayed {
			p.only = func(string) bool { return true }
		}
		pieces[place.Name], shards = p, append(shards, owners.Shard{Place: place, Database: p.database, After: s.After(i)})
	}
	// keysOf has checked the keyring.
	keyring, _ := encryption.Load(ctx, keys.Items, 0)
	if err := j.repair(ctx, origin, shards, keyring.Cipher()); err != nil {
		return nil, err
	}
	return keys.Items, j.split(ctx, s.Layout(), origin.KeyPrefix, pieces)
}

// repair removes the references to owners that a source lacks, and adds that to its summary.
func (j Job) repair(ctx context.Context, origin *record.Origin, shards []owners.Shard, cipher encryption.Cipher) error {
	if len(shards) == 1 {
		return nil // it is of one instant
	}
	j.Step("Checking owner references between shards")
	report, err := owners.Repair(ctx, shards, origin.KeyPrefix, cipher)
	origin.Summary += report.Clauses()
	return err
}

// keysOf returns only those of Secrets for a restore in place, in which the plane keeps those that its clients have now.
func (j Job) keysOf(ctx context.Context, keys archive.Keys, of archive.Plane) (archive.Keys, error) {
	err := keys.Items.CheckCarried()
	if files := keys.Items[credentials.Keyring.Name]; err == nil && files != nil {
		if _, err = encryption.Decode(files[credentials.KeyringFile]); err != nil {
			err = fmt.Errorf("key material %s: %w", credentials.Keyring.Name, err)
		}
	}
	if err != nil || !j.Record.Restore.InPlace() {
		return keys, err
	}
	alike, err := keys.Items.SignsAlike(ctx, j.Keys)
	if err == nil && !alike {
		err = fmt.Errorf("it is a backup of another plane, %s/%s, whose tokens this one would refuse; restore it into a new plane", of.Namespace, of.Name)
	}
	maps.DeleteFunc(keys.Items, func(name string, _ credentials.Files) bool { return name != credentials.Keyring.Name })
	return archive.Keys{Items: keys.Items}, err
}

// originOf describes a backup. It is pure.
func originOf(m *archive.Manifest, now time.Time) (*record.Origin, error) {
	o := &record.Origin{
		Digest: m.Digest, Version: m.Plane.Version, KeyPrefix: m.Plane.KeyPrefix, Issuer: m.Plane.Issuer, ServiceCIDRs: m.Plane.ServiceCIDRs,
		Summary: fmt.Sprintf("the backup of %s/%s at %s", m.Plane.Namespace, m.Plane.Name, m.Time.UTC().Format(time.RFC3339)),
	}
	if v, err := version.ParseSemantic(o.Version); err != nil || v.Minor() < shard.OldestMinor || v.Minor() > shard.NewestMinor {
		return nil, fmt.Errorf("it is of Kubernetes %q, which this release does not run; use the release that made it", o.Version)
	}
	for _, s := range m.Shards {
		for _, kind := range s.Kinds {
			if r := shard.ParseKind(kind); !shard.ServedBy(r, shard.NewestMinor) && !shard.IsCustom(r) {
				return nil, fmt.Errorf("its shard %s holds %q, a kind that this release does not know; use a newer release", s.Name, kind)
			}
		}
		// The plane may have run on since, and its clients with it.
		o.Revision = max(o.Revision, s.Revision, record.Incarnation{StartRevision: s.StartRevision, Since: s.Since}.Bound(now))
	}
	if lacking := m.LeftOut(); len(lacking) > 0 {
		o.Summary += fmt.Sprintf(", which has no %s, as those were in memory", strings.Join(lacking, ", "))
	}
	return o, nil
}
