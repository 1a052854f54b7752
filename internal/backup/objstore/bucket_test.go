package objstore

import (
	"io"
	"io/fs"
	"runtime"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

// expectEveryCallFails also checks that no failure passes for a missing object.
func expectEveryCallFails(t *testing.T, store Store, want types.GomegaMatcher) {
	t.Helper()
	for call, err := range map[string]error{
		"put":    store.Put(t.Context(), "a", noise(1)),
		"upload": store.Put(t.Context(), "a", noise(partSize+1)),
		"get":    errorOf(store.Get(t.Context(), "a")),
		"list":   errorOf(store.List(t.Context())),
		"delete": store.Delete(t.Context(), "a"),
	} {
		NewWithT(t).Expect(err).To(And(want, Not(MatchError(fs.ErrNotExist))), call)
	}
}

func saying(text string) types.GomegaMatcher { return MatchError(ContainSubstring(text)) }

func TestRefusals(t *testing.T) {
	t.Parallel()
	s := testenv.S3(t, testenv.S3Options{TLS: true})
	without := func(keys ...string) Access {
		data := s.SecretData()
		for _, key := range keys {
			delete(data, key)
		}
		return Access{}.WithSecret(data)
	}
	wrong := without().WithSecret(map[string][]byte{envAccessKey: []byte(s.AccessKey), envSecretKey: []byte("hush")})

	t.Run("wrong credentials", func(t *testing.T) {
		expectEveryCallFails(t, open(t, s.URL("p"), wrong), And(MatchError(fs.ErrPermission), saying(envSecretKey), Not(saying("hush"))))
	})
	t.Run("no credentials", func(t *testing.T) {
		expectEveryCallFails(t, open(t, s.URL("p"), without(envAccessKey, envSecretKey)), And(MatchError(fs.ErrPermission), saying("anonymous")))
	})
	t.Run("unknown CA", func(t *testing.T) {
		expectEveryCallFails(t, open(t, s.URL("p"), without(caKey)), saying("give the store's CA as ca.crt"))
	})
	t.Run("missing bucket", func(t *testing.T) {
		for _, a := range []Access{without(), without(envRegion)} {
			expectEveryCallFails(t, open(t, "s3://absent/p?endpoint="+s.Endpoint, a), saying(`there is no bucket "absent"`))
		}
	})
	t.Run("no region is needed", func(t *testing.T) { put(t, open(t, s.URL("p"), without(envRegion)), "a") })
}

func TestFaults(t *testing.T) {
	const size, limit = 8 * partSize, 3 * time.Second
	g, s := NewWithT(t), testenv.S3(t, testenv.S3Options{})
	patient := open(t, s.URL("p"), Access{}.WithSecret(s.SecretData()))
	store := open(t, s.URL("p"), Access{StallLimit: limit}.WithSecret(s.SecretData()))

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	g.Expect(patient.Put(t.Context(), "big", noise(size))).To(Succeed())
	runtime.ReadMemStats(&after)
	g.Expect(after.TotalAlloc-before.TotalAlloc).To(BeNumerically("<", size/2), "one buffer serves every part")

	// Each returns how a transfer ends that meets the fault half way.
	putThrough := func(fault func()) error {
		return store.Put(t.Context(), "torn", io.MultiReader(noise(partSize+1), then(fault), noise(size)))
	}
	getThrough := func(fault func()) error {
		content, err := store.Get(t.Context(), "big")
		g.Expect(err).NotTo(HaveOccurred())
		defer func() { _ = content.Close() }()
		return errorOf(io.Copy(io.Discard, io.MultiReader(io.LimitReader(content, 1<<20), then(fault), content)))
	}

	g.Expect(getThrough(func() { time.Sleep(limit + time.Second) })).To(Succeed(), "a slow caller is no stall")
	for _, transfer := range []func(func()) error{putThrough, getThrough} {
		var frozen time.Time
		g.Expect(transfer(func() { s.Freeze(); frozen = time.Now() })).To(saying("made no progress for 3s"))
		g.Expect(time.Since(frozen)).To(BeNumerically("<", 2*limit+abortTimeout), "a stall is not retried")
		s.Thaw()
	}

	g.Expect(getThrough(s.Kill)).To(And(HaveOccurred(), Not(MatchError(io.EOF)), Not(MatchError(io.ErrUnexpectedEOF))))
	g.Expect(s.Restart()).To(Succeed())
	g.Expect(putThrough(s.Kill)).To(saying("that the store is running"))
	expectEveryCallFails(t, store, saying("that the store is running"))
	g.Expect(s.Restart()).To(Succeed())
	g.Expect(patient.List(t.Context())).To(Equal([]Object{{"big", size}}))
}
