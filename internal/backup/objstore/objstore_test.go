package objstore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

func parse(t testing.TB, text string) location.Location {
	t.Helper()
	l, err := location.Parse(text)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return l
}

func open(t testing.TB, text string, a Access) Store {
	t.Helper()
	store, err := Open(parse(t, text), a)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return store
}

func put(t testing.TB, store Store, names ...string) {
	t.Helper()
	for _, name := range names {
		NewWithT(t).Expect(store.Put(t.Context(), name, strings.NewReader(name))).To(Succeed())
	}
}

func read(t testing.TB, store Store, name string) ([]byte, error) {
	content, err := store.Get(t.Context(), name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	return io.ReadAll(content)
}

func errorOf[T any](_ T, err error) error { return err }

func noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

// then is an empty reader that acts when a stream reaches it.
type then func()

func (act then) Read([]byte) (int, error) {
	act()
	return 0, io.EOF
}

// opener opens the store at a path below some base.
type opener func(t *testing.T, below string) Store

func TestConformance(t *testing.T) {
	t.Parallel()
	bucket := func(t *testing.T, opts testenv.S3Options) opener {
		s := testenv.S3(t, opts)
		t.Cleanup(func() {
			uploads, err := s.Client.ListMultipartUploads(context.Background(), s.Bucket, "", "", "", "", 10)
			NewWithT(t).Expect(uploads.Uploads, err).To(BeEmpty(), "every failed upload is aborted")
		})
		return func(t *testing.T, below string) Store {
			return open(t, s.URL(below), Access{}.WithSecret(s.SecretData()))
		}
	}
	for kind, start := range map[string]func(*testing.T) opener{
		"directory": func(t *testing.T) opener {
			dir := t.TempDir()
			return func(t *testing.T, below string) Store { return open(t, filepath.Join(dir, below), Access{}) }
		},
		"volume": func(t *testing.T) opener {
			dir := t.TempDir()
			return func(t *testing.T, below string) Store { return volumeAt(dir, parse(t, "pvc://claim/"+below)) }
		},
		"s3":     func(t *testing.T) opener { return bucket(t, testenv.S3Options{}) },
		"s3-tls": func(t *testing.T) opener { return bucket(t, testenv.S3Options{TLS: true}) },
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			at := start(t)
			t.Run("round trip", func(t *testing.T) { roundTrip(t, at) })
			t.Run("list and delete", func(t *testing.T) { listAndDelete(t, at) })
			t.Run("missing", func(t *testing.T) { missing(t, at) })
			t.Run("all or nothing", func(t *testing.T) { allOrNothing(t, at) })
			t.Run("bad names", func(t *testing.T) { badNames(t, at) })
		})
	}
}

func roundTrip(t *testing.T, at opener) {
	g, store := NewWithT(t), at(t, "trip")
	for _, size := range []int64{0, partSize, 2*partSize + 1, 1} {
		want, _ := io.ReadAll(noise(size))
		g.Expect(store.Put(t.Context(), "a/b", iotest.HalfReader(bytes.NewReader(want)))).To(Succeed())
		got, err := read(t, store, "a/b")
		g.Expect(sha256.Sum256(got), err).To(Equal(sha256.Sum256(want)))
		g.Expect(store.List(t.Context())).To(Equal([]Object{{"a/b", size}}))
	}
	const odd = "a b+%20#é=&:"
	put(t, store, odd)
	g.Expect(read(t, at(t, "trip/"+odd), "")).To(BeEquivalentTo(odd))
	g.Expect(store.List(t.Context())).To(ContainElement(HaveField("Name", odd)))
}

func listAndDelete(t *testing.T, at opener) {
	g, store := NewWithT(t), at(t, "list")
	g.Expect(store.List(t.Context())).To(BeEmpty())
	put(t, store, "a/bc/x", "a/b/y/z", "a/b/x", "a.b")
	all := []Object{{"a.b", 3}, {"a/b/x", 5}, {"a/b/y/z", 7}, {"a/bc/x", 6}}
	g.Expect(store.List(t.Context())).To(Equal(all))
	g.Expect(at(t, "list/a/b").List(t.Context())).To(Equal([]Object{{"x", 5}, {"y/z", 7}}))
	g.Expect(at(t, "list/a.b").List(t.Context())).To(BeEmpty())

	many := at(t, "list/a/"+Unlisted)
	put(t, many, "1", "2")
	g.Expect(store.List(t.Context())).To(Equal(all))
	g.Expect(many.List(t.Context())).To(HaveLen(2))

	for _, name := range []string{"none", "a", "a.b/x", "a/" + Unlisted + "/1", "a/" + Unlisted + "/2"} {
		g.Expect(store.Delete(t.Context(), name)).To(Succeed(), name)
	}
	g.Expect(store.List(t.Context())).To(Equal(all))
	for _, object := range append(all, all...) {
		g.Expect(store.Delete(t.Context(), object.Name)).To(Succeed())
	}
	g.Expect(store.List(t.Context())).To(BeEmpty())
}

func missing(t *testing.T, at opener) {
	g, store := NewWithT(t), at(t, "missing")
	put(t, store, "dir/file")
	for _, s := range []Store{store, at(t, ""), at(t, "nowhere")} {
		for _, name := range []string{"", "none", "dir", "dir/file/below"} {
			g.Expect(errorOf(s.Get(t.Context(), name))).To(MatchError(fs.ErrNotExist), name)
		}
	}
	g.Expect(errorOf(at(t, "missing/dir/file").Get(t.Context(), "below"))).To(MatchError(fs.ErrNotExist))
}

func allOrNothing(t *testing.T, at opener) {
	g, store := NewWithT(t), at(t, "whole")
	put(t, store, "old")
	for _, size := range []int64{10, partSize + 10} {
		for _, name := range []string{"old", "new/object"} {
			broken := io.MultiReader(noise(size), iotest.ErrReader(io.ErrUnexpectedEOF))
			g.Expect(store.Put(t.Context(), name, broken)).To(MatchError(io.ErrUnexpectedEOF))
		}
		ctx, cancel := context.WithCancel(t.Context())
		g.Expect(store.Put(ctx, "new", io.MultiReader(noise(size), then(cancel)))).To(MatchError(context.Canceled))
		g.Expect(errorOf(store.List(ctx))).To(MatchError(context.Canceled))
	}
	g.Expect(store.List(t.Context())).To(Equal([]Object{{"old", 3}}))
	g.Expect(read(t, store, "old")).To(BeEquivalentTo("old"))
}

func badNames(t *testing.T, at opener) {
	g, store := NewWithT(t), at(t, "names/inner")
	put(t, at(t, "names"), "outer")
	refused := MatchError(ContainSubstring("not an object's name"))
	for _, name := range []string{"../outer", "a/../../outer", "/outer", "a//b", "a/", "."} {
		g.Expect(store.Put(t.Context(), name, noise(1))).To(refused)
		g.Expect(errorOf(store.Get(t.Context(), name))).To(refused)
		g.Expect(store.Delete(t.Context(), name)).To(refused)
	}
}
