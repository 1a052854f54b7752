// Package archive is the stored form of a backup: a folder of sealed parts, and a manifest.
//
// The manifest is written last and deleted first, so a folder without one is not a backup. It is in
// the clear and holds no secret, so that backups can be listed, checked and pruned without a key.
package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// format is the version of the stored form. Added fields keep it.
const format = 1

// ManifestName is the manifest's file in a backup's folder.
const ManifestName = "manifest.json"

const (
	maxManifestBytes = 1 << 20
	// maxSmallPartBytes is for the parts that are read into memory.
	maxSmallPartBytes = 16 << 20
	// MaxRevision leaves room to go on below 2^53, up to which every client can count.
	MaxRevision = 8_000_000_000_000_000
)

// Manifest describes a backup.
type Manifest struct {
	Plane Plane `json:"plane"`
	// Time is when the snapshots were begun.
	Time time.Time `json:"time"`
	// Scheduled is true for one that retention may remove.
	Scheduled bool `json:"scheduled"`
	Encrypted bool `json:"encrypted"`
	// Shards is the whole layout, the default shard first.
	Shards []Shard `json:"shards"`
	// Spec is the HostedControlPlane, and Keys is Keys, each as JSON.
	Spec Part `json:"spec"`
	Keys Part `json:"keys"`
	// Digest identifies the manifest, and so every part. It is set in one that was read.
	Digest string `json:"-"`
}

// Plane is what a backup's data is fixed to.
type Plane struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	ID        string `json:"id"`
	// Owner tells a plane in a cluster from its copy, which has the same ID.
	Owner        string   `json:"owner,omitempty"`
	Version      string   `json:"version"`
	EtcdVersion  string   `json:"etcdVersion"`
	KeyPrefix    string   `json:"keyPrefix"`
	Issuer       string   `json:"issuer"`
	ServiceCIDRs []string `json:"serviceCIDRs"`
}

// Shard is one of the plane's.
type Shard struct {
	Name  string   `json:"name"`
	Kinds []string `json:"kinds,omitempty"`
	// StartRevision and Since are those of its incarnation, and Revision is one that its snapshot has.
	StartRevision int64     `json:"startRevision"`
	Since         time.Time `json:"since"`
	Revision      int64     `json:"revision,omitempty"`
	// After is read through Manifest.After.
	After map[string]int64 `json:"after,omitempty"`
	// Snapshot is nil for a shard in memory that was left out. Problem is set if that was because it was down.
	Snapshot *Part  `json:"snapshot,omitempty"`
	Problem  string `json:"problem,omitempty"`
}

// Part is one file of a backup.
type Part struct {
	File string `json:"file"`
	// Bytes and SHA256 are those of the file, and OpenBytes is the size of its contents.
	Bytes     int64  `json:"bytes"`
	SHA256    string `json:"sha256"`
	OpenBytes int64  `json:"openBytes"`
}

// Keys is the key material that a restore needs.
type Keys struct {
	Items     credentials.Set   `json:"items"`
	Rotations []record.Rotation `json:"rotations,omitempty"`
}

// envelope gives the manifest a checksum of its own, over Backup without white space.
type envelope struct {
	Format int             `json:"format"`
	SHA256 string          `json:"sha256"`
	Backup json.RawMessage `json:"backup"`
}

// Parts lists every file but the manifest.
func (m *Manifest) Parts() []Part {
	parts := []Part{m.Keys, m.Spec}
	for _, s := range m.Shards {
		if s.Snapshot != nil {
			parts = append(parts, *s.Snapshot)
		}
	}
	return parts
}

// After returns, by name, revisions that other shards had reached before the snapshot of shard i was
// taken: that has every write to its own shard which was acknowledged before them.
func (m *Manifest) After(i int) map[string]int64 {
	if after := m.Shards[i].After; after != nil {
		return after
	}
	// Any backup has looked at its shards in their order, and seen that each member was up to date.
	after := map[string]int64{}
	for _, s := range m.Shards[:i] {
		after[s.Name] = s.Revision
	}
	return after
}

// LeftOut lists the kinds that it has no snapshot of.
func (m *Manifest) LeftOut() (kinds []string) {
	for _, s := range m.Shards {
		if s.Snapshot == nil {
			kinds = append(kinds, s.Kinds...)
		}
	}
	return kinds
}

// Bytes is the size of all parts in the store.
func (m *Manifest) Bytes() (total int64) {
	for _, p := range m.Parts() {
		total += p.Bytes
	}
	return total
}

// Encode returns the stored form.
func (m *Manifest) Encode() ([]byte, error) {
	backup, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	data, err := json.MarshalIndent(envelope{Format: format, SHA256: digest(backup), Backup: backup}, "", "  ")
	return append(data, '\n'), err
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// Decode reads the stored form.
func Decode(data []byte) (*Manifest, error) {
	var version struct {
		Format int `json:"format"`
	}
	if json.Unmarshal(data, &version) == nil && version.Format > format {
		return nil, fmt.Errorf("the backup has format %d and this release reads up to %d; use a newer release", version.Format, format)
	}
	m, err := decode(data)
	if err != nil {
		return nil, damaged(ManifestName, err)
	}
	return m, nil
}

func decode(data []byte) (*Manifest, error) {
	if len(data) > maxManifestBytes {
		return nil, errors.New("it is over 1 MiB")
	}
	var e envelope
	if err := json.Unmarshal(data, &e); err != nil {
		return nil, err
	}
	var backup bytes.Buffer
	if e.Format < 1 || json.Compact(&backup, e.Backup) != nil {
		return nil, errors.New("it names no format, or describes no backup")
	}
	m := &Manifest{Digest: digest(backup.Bytes())}
	if m.Digest != e.SHA256 {
		return nil, errAltered
	}
	if err := json.Unmarshal(e.Backup, m); err != nil {
		return nil, err
	}
	return m, m.check()
}

var fileName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{0,127}$`)

// check refuses what no release writes, whatever its checksum.
func (m *Manifest) check() error {
	switch {
	case len(m.Shards) == 0 || m.Shards[0].Name != shard.Default || m.Shards[0].Snapshot == nil:
		return errors.New("it has no snapshot of the default shard")
	case m.Plane.ID == "" || m.Plane.Version == "" || m.Plane.KeyPrefix == "" || m.Plane.Issuer == "" || len(m.Plane.ServiceCIDRs) == 0:
		return errors.New("it does not describe its plane")
	case max(m.Keys.OpenBytes, m.Spec.OpenBytes) > maxSmallPartBytes:
		return errors.New("its keys or its spec are over 16 MiB")
	}
	names, files := sets.New[string](), sets.New(ManifestName)
	for _, s := range m.Shards {
		if names.Has(s.Name) || !fileName.MatchString(s.Name) || max(s.StartRevision, s.Revision) > MaxRevision {
			return fmt.Errorf("shard %q is there twice, or has a name or a revision that no shard can", s.Name)
		}
		names.Insert(s.Name)
	}
	for _, p := range m.Parts() {
		if files.Has(p.File) || !fileName.MatchString(p.File) || min(p.Bytes, p.OpenBytes) <= 0 {
			return fmt.Errorf("part %q is there twice, is empty, or is not a file in the backup's own folder", p.File)
		}
		files.Insert(p.File)
	}
	return nil
}

var errAltered = errors.New("it does not have its checksum, so it was altered")

func damaged(file string, cause error) error {
	return fmt.Errorf("%s is damaged: %w; use another backup", file, cause)
}
