package restore

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/owners"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/dbfile"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

func (j Job) stageBackup(ctx context.Context, b *archive.Backup) (*record.Origin, credentials.Set, error) {
	origin, layout, err := originOf(b.Manifest, time.Now())
	if err != nil {
		return nil, nil, err
	}
	former, err := archive.UnpackJSON[v1alpha1.HostedControlPlane](ctx, b, b.Spec, j.Identities)
	if err != nil {
		return nil, nil, err
	}
	origin.InMemory = record.KindsInMemory(&former.Spec)
	if err := j.fits(origin); err != nil {
		return nil, nil, err
	}
	keys, err := j.keysOf(ctx, b)
	if err != nil {
		return nil, nil, err
	}
	var expired []string
	if expired, origin.Rotations = keys.Items.DropExpired(keys.Rotations, time.Now()); len(expired) > 0 {
		origin.Summary += fmt.Sprintf(", with a new %s, as the backup's has expired", strings.Join(expired, " and "))
	}
	pieces := map[string]piece{}
	for i, s := range b.Shards {
		if s.Snapshot == nil {
			continue
		}
		j.Step(fmt.Sprintf("Reading shard %s (%s)", s.Name, humanize.IBytes(uint64(s.Snapshot.OpenBytes))))
		p := piece{database: filepath.Join(j.Dir, fmt.Sprintf("part-%d.db", i))}
		if err := download(p.database, func(to io.Writer) error { return b.Unpack(ctx, *s.Snapshot, j.Identities, to) }); err != nil {
			return nil, nil, err
		}
		if err := dbfile.DropChecksum(p.database); err != nil {
			return nil, nil, err
		}
		if err := dbfile.Check(p.database); err != nil {
			return nil, nil, fmt.Errorf("%s: %w; use another backup", s.Snapshot.File, err)
		}
		pieces[s.Name] = p
	}
	// keysOf has checked the keyring.
	keyring, _ := encryption.Load(ctx, keys.Items, 0)
	var shards []owners.Shard
	for i, place := range layout.Places {
		shards = append(shards, owners.Shard{Place: place, Database: pieces[place.Name].database, After: b.After(i)})
	}
	if err := j.repair(ctx, origin, shards, keyring.Cipher()); err != nil {
		return nil, nil, err
	}
	return origin, keys.Items, j.split(ctx, layout, origin.KeyPrefix, pieces)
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
func (j Job) keysOf(ctx context.Context, b *archive.Backup) (archive.Keys, error) {
	keys, err := archive.UnpackJSON[archive.Keys](ctx, b, b.Keys, j.Identities)
	if err == nil {
		err = keys.Items.CheckCarried()
	}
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
		err = fmt.Errorf("it is a backup of another plane, %s/%s, whose tokens this one would refuse; restore it into a new plane", b.Plane.Namespace, b.Plane.Name)
	}
	maps.DeleteFunc(keys.Items, func(name string, _ credentials.Files) bool { return name != credentials.Keyring.Name })
	return archive.Keys{Items: keys.Items}, err
}

// originOf describes a backup, and returns the layout that its snapshots are of. It is pure.
func originOf(m *archive.Manifest, now time.Time) (o *record.Origin, layout record.Layout, _ error) {
	o = &record.Origin{
		Digest: m.Digest, Version: m.Plane.Version, KeyPrefix: m.Plane.KeyPrefix, Issuer: m.Plane.Issuer, ServiceCIDRs: m.Plane.ServiceCIDRs,
		Summary: fmt.Sprintf("the backup of %s/%s at %s", m.Plane.Namespace, m.Plane.Name, m.Time.UTC().Format(time.RFC3339)),
	}
	if v, err := version.ParseSemantic(o.Version); err != nil || v.Minor() < shard.OldestMinor || v.Minor() > shard.NewestMinor {
		return nil, layout, fmt.Errorf("it is of Kubernetes %q, which this release does not run; use the release that made it", o.Version)
	}
	for _, s := range m.Shards {
		for _, kind := range s.Kinds {
			if r := shard.ParseKind(kind); !shard.ServedBy(r, shard.NewestMinor) && !shard.IsCustom(r) {
				return nil, layout, fmt.Errorf("its shard %s holds %q, a kind that this release does not know; use a newer release", s.Name, kind)
			}
		}
		// The plane may have run on since, and its clients with it.
		o.Revision = max(o.Revision, s.Revision, record.Incarnation{StartRevision: s.StartRevision, Since: s.Since}.Bound(now))
		layout.Places = append(layout.Places, record.Place{Name: s.Name, Kinds: s.Kinds})
	}
	if lacking := m.LeftOut(); len(lacking) > 0 {
		o.Summary += fmt.Sprintf(", which has no %s, as those were in memory", strings.Join(lacking, ", "))
	}
	return o, layout, nil
}
