package archive_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/objstore"
)

var (
	noon  = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)
	demo  = archive.Plane{Namespace: "demo", Name: "demo", ID: "AAAAAAAAAAAA", Version: "v1.34.3", KeyPrefix: "/registry", Issuer: "https://i", ServiceCIDRs: []string{"10.96.0.0/16"}}
	local objstore.Access
)

// shelf is a directory of backups whose snapshots have a checksum and no database.
type shelf struct {
	*WithT
	ctx context.Context
	to  location.Location
}

func newShelf(t *testing.T) shelf {
	return shelf{NewWithT(t), t.Context(), location.Location{Kind: location.Directory, Path: t.TempDir()}}
}

// begin writes all of a scheduled backup but its manifest.
func (s shelf) begin(p archive.Plane, at time.Time, revision int64) (*archive.Writer, *archive.Manifest) {
	w, err := archive.Create(s.to, local, p, nil, at)
	s.Expect(err).NotTo(HaveOccurred())
	m := &archive.Manifest{Plane: p, Time: at, Scheduled: true}
	m.Keys, err = archive.AddJSON(s.ctx, w, "keys.json", archive.Keys{})
	s.Expect(err).NotTo(HaveOccurred())
	m.Spec, err = archive.AddJSON(s.ctx, w, "spec.json", v1alpha1.HostedControlPlane{})
	s.Expect(err).NotTo(HaveOccurred())
	for _, name := range []string{"default", "leases"} {
		part, err := w.Add(s.ctx, "shard-"+name+".db", func(to io.Writer) error {
			pages := bytes.Repeat([]byte(name[:1]), 4096)
			sum := sha256.Sum256(pages)
			_, err := to.Write(append(pages, sum[:]...))
			return err
		})
		s.Expect(err).NotTo(HaveOccurred())
		m.Shards = append(m.Shards, archive.Shard{Name: name, Revision: revision, Snapshot: &part})
	}
	return w, m
}

func (s shelf) add(p archive.Plane, at time.Time, revision int64, edits ...func(*archive.Manifest)) location.Location {
	w, m := s.begin(p, at, revision)
	for _, edit := range edits {
		edit(m)
	}
	s.Expect(w.Finish(s.ctx, m)).To(Succeed())
	return w.Location
}

func (s shelf) all() (found []location.Location) {
	entries, err := archive.List(s.ctx, s.to, local)
	s.Expect(err).NotTo(HaveOccurred())
	for _, e := range entries {
		found = append(found, e.Location)
	}
	return found
}

func (s shelf) verify(at location.Location) error {
	b, err := archive.Open(s.ctx, at, local)
	if err == nil {
		_, err = b.Verify(s.ctx, nil, func(string) {})
	}
	return err
}

func TestEveryChangedByteOfABackupIsNoticed(t *testing.T) {
	s := newShelf(t)
	at := s.add(demo, noon, 1)
	s.Expect(s.verify(at)).To(Succeed())
	files, err := filepath.Glob(at.Join("*").Path)
	s.Expect(files, err).To(HaveLen(5))
	for _, file := range files {
		whole, err := os.ReadFile(file)
		s.Expect(err).NotTo(HaveOccurred())
		for i := range whole {
			altered := bytes.Clone(whole)
			altered[i]++
			s.Expect(os.WriteFile(file, altered, 0o600)).To(Succeed())
			s.Expect(s.verify(at)).To(MatchError(Or(ContainSubstring(filepath.Base(file)+" is damaged"), ContainSubstring("newer release"))), "byte %d", i)
		}
		s.Expect(os.WriteFile(file, whole, 0o600)).To(Succeed())
	}
}

func TestAManifestWithAGoodChecksumIsStillChecked(t *testing.T) {
	s := newShelf(t)
	for want, edit := range map[string]func(*archive.Manifest){
		"own folder":        func(m *archive.Manifest) { m.Shards[1].Snapshot.File = "../other/shard-leases.db.zst" },
		"no shard can":      func(m *archive.Manifest) { m.Shards[1].Name = "../../x" },
		"there twice":       func(m *archive.Manifest) { m.Keys = m.Spec },
		"the default shard": func(m *archive.Manifest) { m.Shards[0].Snapshot = nil },
		"over 16 MiB":       func(m *archive.Manifest) { m.Keys.OpenBytes = 1 << 40 },
		"not of the size":   func(m *archive.Manifest) { m.Shards[0].Snapshot.OpenBytes = 100 },
	} {
		s.Expect(s.verify(s.add(demo, noon, 1, edit))).To(MatchError(ContainSubstring(want)))
	}
}

func TestAPartWhoseSourceFailsLeavesNothing(t *testing.T) {
	s := newShelf(t)
	w, _ := s.begin(demo, noon, 1)
	s.Expect(s.verify(w.Location)).To(MatchError(archive.ErrNoManifest))
	_, err := w.Add(s.ctx, "shard-events.db", func(to io.Writer) error {
		_, err := io.CopyN(to, rand.Reader, 4<<20)
		return cmp.Or(err, io.ErrUnexpectedEOF)
	})
	s.Expect(err).To(MatchError(io.ErrUnexpectedEOF))
	w.Abandon(s.ctx)
	s.Expect(s.all()).To(BeEmpty())
}

func TestRetentionCountsOnlyWholeScheduledBackupsOfThePlane(t *testing.T) {
	s, day := newShelf(t), func(n int) time.Time { return noon.AddDate(0, 0, n) }
	similar, namesake, clone := demo, demo, demo
	clone.Owner = "another UID"
	similar.Name, namesake.ID = "demo-2", "AAAAAAAABBBB" // even the folders' tag is the same
	s.add(demo, day(9), 1)                               // the oldest, though the clock was ahead
	second := s.add(demo, day(-8), 2)
	damaged := s.add(demo, day(-7), 3)
	s.Expect(os.Remove(damaged.Join("shard-leases.db.zst").Path)).To(Succeed())
	s.begin(demo, day(-6), 4)
	running, _ := s.begin(demo, noon.Add(-time.Hour), 5)
	others := []location.Location{
		s.add(demo, day(-9), 1, func(m *archive.Manifest) { m.Scheduled = false }),
		s.add(similar, day(-9), 9), s.add(namesake, day(-9), 9), s.add(namesake, day(-9), 1), s.add(clone, day(-9), 1),
	}
	latest := s.add(demo, noon, 6)
	s.Expect(archive.Prune(s.ctx, s.to, latest, local, demo, 2, noon)).To(Succeed())
	s.Expect(s.all()).To(ConsistOf(append(others, latest, second, damaged, running.Location)))
}

func TestABackupThatCannotBeReadBackPushesOutNone(t *testing.T) {
	s := newShelf(t)
	good, latest := s.add(demo, noon, 1), s.add(demo, noon.Add(time.Hour), 2)
	file := latest.Join("shard-default.db.zst").Path
	data, err := os.ReadFile(file)
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(os.WriteFile(file, make([]byte, len(data)), 0o600)).To(Succeed())
	s.Expect(archive.Prune(s.ctx, s.to, latest, local, demo, 1, noon)).To(MatchError(ContainSubstring("cannot be read back")))
	s.Expect(s.verify(good)).To(Succeed())
}

func FuzzDecode(f *testing.F) {
	part := func(file string) archive.Part { return archive.Part{File: file, Bytes: 1, OpenBytes: 1} }
	seed, err := json.Marshal(archive.Manifest{Plane: demo, Keys: part("k"), Spec: part("s"), Shards: []archive.Shard{{Name: "default", Snapshot: new(part("d"))}}})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, backup []byte) {
		// With its checksum, or nothing behind that would be reached.
		m, err := archive.Decode(fmt.Appendf(nil, `{"format":1,"sha256":"%x","backup":%s}`, sha256.Sum256(backup), backup))
		if err != nil {
			return
		}
		for _, p := range m.Parts() {
			if !filepath.IsLocal(p.File) || filepath.Base(p.File) != p.File {
				t.Errorf("part %q is outside the backup", p.File)
			}
		}
	})
}
