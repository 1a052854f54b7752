// Package archive is the stored form of a backup: a folder of sealed parts, and a manifest.
//
// The manifest is written last and deleted first, so a folder without one is not a backup. It is in
// the clear and holds no secret, so that backups can be listed, checked and pruned without a key.
package archive

import (
	"bytes"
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
	// Anchor is true for one that continuous backup took to start from. It does not count among those that are kept.
	Anchor    bool `json:"anchor,omitempty"`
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

// Is reports whether both are the same plane, at any two times.
func (p Plane) Is(other Plane) bool { return p.ID == other.ID && p.Owner == other.Owner }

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

// Layout says which of the shards has each kind.
func (m *Manifest) Layout() (l record.Layout) {
	for _, s := range m.Shards {
		l.Places = append(l.Places, record.Place{Name: s.Name, Kinds: s.Kinds})
	}
	return l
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
	data, err := Enclose(format, m)
	if err != nil {
		return nil, err
	}
	var indented bytes.Buffer
	err = json.Indent(&indented, append(data, '\n'), "", "  ")
	return indented.Bytes(), err
}

// Decode reads the stored form.
func Decode(data []byte) (*Manifest, error) {
	m, err := new(Manifest), errors.New("it is over 1 MiB")
	if len(data) <= maxManifestBytes {
		m.Digest, err = Disclose(data, format, m)
	}
	if err == nil {
		err = m.check()
	}
	if errors.Is(err, ErrLaterFormat) {
		return nil, err
	} else if err != nil {
		return nil, damaged(ManifestName, err)
	}
	return m, nil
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

func damaged(file string, cause error) error {
	return fmt.Errorf("%s is damaged: %w; use another backup", file, cause)
}
