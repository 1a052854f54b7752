package dbfile

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"
)

func FuzzParse(f *testing.F) {
	whole, err := proto.Marshal(&mvccpb.KeyValue{Key: []byte("key"), Value: []byte("value"), CreateRevision: 2, ModRevision: 3, Version: 2, Lease: -7})
	NewWithT(f).Expect(err).NotTo(HaveOccurred())
	for size := range len(whole) + 1 {
		f.Add(whole[:size])
	}
	f.Add(append(bytes.Clone(whole), "\x0a\x01k\x08\x01\x32\x00"...)) // a field twice, and two of another type
	f.Add([]byte("\x80\x80\x80\x80\x10\x00"))                         // a field number that is too large
	f.Fuzz(func(t *testing.T, stored []byte) {
		var want mvccpb.KeyValue
		refused := proto.Unmarshal(stored, &want)
		got, err := parse(mvcc.RevToBytes(mvcc.Revision{Main: 3}, mvcc.NewRevBytes()), stored)
		if (err == nil) != (refused == nil) || err == nil && (!bytes.Equal(got.Key, want.Key) || !bytes.Equal(got.Value, want.Value) || got.lease != want.Lease) {
			t.Fatalf("got %+v and %v, want %v and %v", got, err, &want, refused)
		}
	})
}

// sound returns a database, and the place in it of the page at the top of its keys.
func sound(t *testing.T) (data []byte, top, pageSize int) {
	s := newStore(t)
	s.play(rand.New(rand.NewPCG(1, 0)), 0, 600)
	for range 40 {
		s.Put([]byte("/last"), make([]byte, os.Getpagesize()/8), 0)
	}
	var size int64
	s.g.Expect(View(s.close(), func(tx *bbolt.Tx) error {
		size, pageSize = tx.Size(), tx.DB().Info().PageSize
		top = int(tx.Bucket(schema.Key.Name()).Root()) * pageSize
		return nil
	})).To(Succeed())
	data, err := os.ReadFile(s.path)
	s.g.Expect(err).NotTo(HaveOccurred())
	return data[:size], top, pageSize
}

func TestDamageIsAnError(t *testing.T) {
	data, top, pageSize := sound(t)
	fresh := freshAt(t, 1000)
	firstChild := top + 24
	for name, damage := range map[string]func([]byte) []byte{
		"empty":     func([]byte) []byte { return nil },
		"text":      func([]byte) []byte { return bytes.Repeat([]byte("text"), pageSize) },
		"truncated": func(d []byte) []byte { return d[:top] },
		"zeroed":    func(d []byte) []byte { clear(d[top:][:pageSize]); return d },
		"a loop":    func(d []byte) []byte { binary.NativeEndian.PutUint64(d[firstChild:], uint64(top/pageSize)); return d },
		"twice":     func(d []byte) []byte { copy(d[firstChild:], d[firstChild+16:][:8]); return d },
		"outside":   func(d []byte) []byte { binary.NativeEndian.PutUint64(d[firstChild:], 1<<30); return d },
	} {
		t.Run(name, func(t *testing.T) {
			g, path := NewWithT(t), filepath.Join(t.TempDir(), "db")
			g.Expect(os.WriteFile(path, damage(bytes.Clone(data)), 0o600)).To(Succeed())
			g.Expect(restoreFrom(t, path, fresh)).To(HaveEach(HaveOccurred()))
		})
	}
}

// restoreFrom returns the outcome of each way that a restore can take with a database.
func restoreFrom(t *testing.T, path, fresh string) []error {
	if err := Check(path); err != nil {
		return []error{err}
	}
	_, err := Merge(t.Context(), path+".seed", Source{Database: path, Wanted: everything})
	return []error{err, Graft(path, fresh, isOwn)}
}

// A database has no checksum of its own, so some damage passes. None may end the process.
func TestRandomDamageNeitherCrashesNorHangs(t *testing.T) {
	data, _, pageSize := sound(t)
	g, random, fresh, refused := NewWithT(t), rand.New(rand.NewPCG(2, 0)), freshAt(t, 1000), 0
	for range 300 {
		damaged, dir := bytes.Clone(data), t.TempDir()
		for range 4 {
			damaged[random.IntN(len(data)/pageSize)*pageSize+random.IntN(96)] = byte(random.Uint32() >> random.IntN(32))
		}
		path := filepath.Join(dir, "db")
		g.Expect(os.WriteFile(path, damaged, 0o600)).To(Succeed())
		if !slices.Contains(restoreFrom(t, path, fresh), nil) {
			refused++
		}
		g.Expect(os.RemoveAll(dir)).To(Succeed())
	}
	g.Expect(refused).To(BeNumerically(">", 30))
}
