package unpack_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"filippo.io/age"
	. "github.com/onsi/gomega"
	"go.etcd.io/bbolt"

	"github.com/shardplane/shardplane/internal/backup/restore/unpack"
	"github.com/shardplane/shardplane/internal/backup/seal"
	"github.com/shardplane/shardplane/internal/etcd/dbfile"
	"github.com/shardplane/shardplane/internal/testutil/testpack"
)

type files = testpack.Files

func database(t testing.TB) []byte {
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "db")
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(db.Close()).To(Succeed())
	data, err := os.ReadFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	return data
}

// run fails the test if anything is left in the scratch directory, or beside it.
func run(t *testing.T, to io.Writer, file []byte, identities ...age.Identity) error {
	g, scratch := NewWithT(t), filepath.Join(t.TempDir(), "scratch")
	g.Expect(os.Mkdir(scratch, 0o700)).To(Succeed())
	err := unpack.Snapshot(to, bytes.NewReader(file), identities, scratch)
	g.Expect(os.ReadDir(scratch)).To(BeEmpty())
	g.Expect(os.ReadDir(filepath.Dir(scratch))).To(HaveLen(1))
	return err
}

func wrappings(t testing.TB, db []byte) files {
	openShift := files{"backup/snapshot_1.db": db, "backup/static_kuberesources_1.tar.gz": testpack.Gzip(t, files{"a": nil}.Tar(t))}
	return files{
		"plain":          db,
		"gzip":           testpack.Gzip(t, db),
		"zip":            files{"etcd-snapshot-node-1700000000": db}.Zip(t),
		"zip from a Mac": files{"a/": nil, "a/b.db": db, "__MACOSX/a/._b.db": []byte("\x00\x05\x16\x07")}.Zip(t),
		"zip with ..":    files{"../escaped": db, "../other": nil}.Zip(t),
		"tar":            openShift.Tar(t),
		"tar.gz":         testpack.Gzip(t, openShift.Tar(t)),
		"tar with ..":    files{"../escaped": db, "../other": nil}.Tar(t),
	}
}

func TestTheDatabaseIsFoundInAnyWrapping(t *testing.T) {
	g, db := NewWithT(t), database(t)
	key, err := age.GenerateX25519Identity()
	g.Expect(err).NotTo(HaveOccurred())
	for name, file := range wrappings(t, db) {
		var sealed bytes.Buffer
		encrypted, err := age.Encrypt(&sealed, key.Recipient())
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(encrypted.Write(file)).To(Equal(len(file)))
		g.Expect(encrypted.Close()).To(Succeed())
		for _, file := range [][]byte{file, sealed.Bytes()} {
			var out bytes.Buffer
			g.Expect(run(t, &out, file, key)).To(Succeed(), name)
			g.Expect(bytes.Equal(out.Bytes(), db)).To(BeTrue(), name)
		}
	}
}

func TestAnythingElseIsNamed(t *testing.T) {
	db, sqlite := database(t), []byte("SQLite format 3\x00\x10\x00")
	good := wrappings(t, db)
	cut := func(name string) []byte { return good[name][:len(good[name])/2] }
	many := files{}
	for i := range 10_001 {
		many[fmt.Sprint(i)] = nil
	}
	badSum := bytes.Clone(good["tar.gz"])
	badSum[len(badSum)-6]++
	var link bytes.Buffer
	links := tar.NewWriter(&link)
	NewWithT(t).Expect(links.WriteHeader(&tar.Header{Name: "snapshot.db", Typeflag: tar.TypeSymlink, Linkname: "../db"})).To(Succeed())
	for _, c := range []struct {
		file []byte
		want string
	}{
		{nil, "it is empty"},
		{sqlite, "it is a SQLite database, such as k3s' state.db.*--cluster-init"},
		{testpack.Gzip(t, sqlite), "it is a SQLite database"},
		{files{"state.db": sqlite}.Zip(t), `no snapshot, only "state.db": it is a SQLite database`},
		{[]byte("\n<!DOCTYPE html><title>403</title>"), "it is an HTML page.*check the URL"},
		{[]byte(`<?xml version="1.0"?><Error/>`), "it is XML"},
		{[]byte(`{"format": 1}`), "it is JSON"},
		{[]byte("404 page not found"), "it is text"},
		{[]byte("\xfd7zXZ\x00\x00"), "compressed with xz.*unpack it first"},
		{make([]byte, 4096), "damaged at its start"},
		{files{}.Zip(t), "no snapshot, nor any other file"},
		{link.Bytes(), "no snapshot, nor any other file"},
		{files{"a": nil, "b": nil, "c\x1b": nil, "d": nil}.Tar(t), `no snapshot, only "a", "b", "c\\x1b" and 1 more`},
		{files{"inner.zip": good["zip"]}.Tar(t), `only "inner.zip": it is another archive`},
		{files{"a.db": db, "b.db": db}.Zip(t), `holds 2 snapshots, "a.db", "b.db"`},
		{files{"a.db": db, "b.db": db}.Tar(t), `holds 2 snapshots, "a.db", "b.db"`},
		{cut("zip"), "zip archive that is truncated"},
		{cut("tar"), "it is truncated"},
		{cut("tar.gz"), "it is truncated"},
		{cut("gzip"), "it is truncated"},
		{badSum, "invalid checksum"},
		{many.Zip(t), "more than 10000 entries"},
		{many.Tar(t), "more than 10000 entries"},
	} {
		NewWithT(t).Expect(run(t, io.Discard, c.file)).To(MatchError(MatchRegexp(c.want)))
	}
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

func TestBombsAreRefusedEarly(t *testing.T) {
	g, db, zeros := NewWithT(t), database(t), make([]byte, 16<<20)
	// The streams of gzip and zstd can be joined, so 16 GiB take no time to make.
	gzipped := func(start []byte) []byte {
		return slices.Concat(testpack.Gzip(t, start), bytes.Repeat(testpack.Gzip(t, zeros), 1024))
	}
	zstd := func(data []byte) []byte {
		var out bytes.Buffer
		g.Expect(seal.Write(&out, nil, func(to io.Writer) error { return second(to.Write(data)) })).To(Succeed())
		return out.Bytes()
	}
	var header bytes.Buffer
	g.Expect(tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "padding", Size: 16 << 30, Format: tar.FormatGNU})).To(Succeed())
	for name, c := range map[string]struct {
		file []byte
		most counter
	}{
		"gzip":                {gzipped(db), 256 << 20},
		"zstd":                {slices.Concat(zstd(db), bytes.Repeat(zstd(zeros), 1024)), 256 << 20},
		"another file of tar": {gzipped(header.Bytes()), 0},
		"zip":                 {files{"db": slices.Concat(db, make([]byte, 257<<20))}.Zip(t), 0},
	} {
		var written counter
		g.Expect(run(t, &written, c.file)).To(MatchError(ContainSubstring("500 times its size, at least 256 MiB and at most 64 GiB")), name)
		g.Expect(written).To(BeNumerically("<=", c.most), name)
	}

	var written counter
	plain := slices.Concat(db, make([]byte, 257<<20))
	g.Expect(run(t, &written, plain)).To(Succeed(), "the way out that the error names")
	g.Expect(written).To(BeEquivalentTo(len(plain)))
}

func second(_ int, err error) error { return err }

func FuzzSnapshot(f *testing.F) {
	for _, file := range wrappings(f, database(f)[:64]) {
		f.Add(file)
	}
	scratch := f.TempDir()
	f.Fuzz(func(t *testing.T, file []byte) {
		g, out := NewWithT(t), new(bytes.Buffer)
		if err := unpack.Snapshot(out, bytes.NewReader(file), nil, scratch); err != nil {
			g.Expect(len(err.Error())).To(BeNumerically("<", 4096))
		} else {
			g.Expect(dbfile.BeginsDatabase(out.Bytes())).To(BeTrue())
		}
		g.Expect(os.ReadDir(scratch)).To(BeEmpty())
	})
}
