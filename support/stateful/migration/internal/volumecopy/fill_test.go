package volumecopy

import (
	"errors"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"

	"github.com/shardplane/shardplane/support/pki"
)

func TestFillKeepsEverythingAndHappensOnce(t *testing.T) {
	g, old, fresh := NewWithT(t), oldVolume(t), volume(t)
	g.Expect(fresh.Mkdir("lost+found", 0o700)).To(Succeed())
	before, source := listing(g, old), serve(t, Source(old))

	g.Expect(Fill(t.Context(), fresh, source, quiet)).To(Succeed())
	g.Expect(listing(g, fresh)).To(Equal(before))
	g.Expect(listing(g, old)).To(Equal(before))
	g.Expect(exists(fresh, "lost+found")).To(BeTrue())
	g.Expect(exists(fresh, "lost+found/#12")).To(BeFalse())
	holes, err := fresh.Stat("holes")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(holes.Sys().(*syscall.Stat_t).Blocks * 512).To(BeNumerically("<", holes.Size()/2))

	g.Expect(fresh.WriteFile("nothing", []byte("written since"), 0)).To(Succeed())
	g.Expect(Fill(t.Context(), fresh, source, quiet)).To(Succeed())
	g.Expect(fresh.ReadFile("nothing")).To(BeEquivalentTo("written since"))
}

func TestEverythingIsFlushedBeforeTheMarker(t *testing.T) {
	g, old, fresh := NewWithT(t), oldVolume(t), volume(t)
	var mu sync.Mutex
	flushed := map[bool][]string{}
	onFlush(t, func(name string) error {
		mu.Lock()
		defer mu.Unlock()
		marked, err := IsMarked(fresh)
		flushed[marked] = append(flushed[marked], name)
		return err
	})
	g.Expect(Fill(t.Context(), fresh, serve(t, Source(old)), quiet)).To(Succeed())
	g.Expect(flushed[false][:2]).To(Equal([]string{unfinished, "."}))
	g.Expect(flushed[false][2:]).To(ContainElements(".", "big", "holes", "nothing", "empty", "shared", "shared/tool", "shared/locked", "shared/locked/key"))
	g.Expect(flushed[true]).To(Equal([]string{"."}))
}

func TestFillResumesAfterEveryStep(t *testing.T) {
	g, old := NewWithT(t), oldVolume(t)
	source, crash := serve(t, Source(old)), errors.New("crash")
	var left atomic.Int32
	onFlush(t, func(string) error {
		if left.Add(-1) < 0 {
			return crash
		}
		return nil
	})
	for steps := int32(0); ; steps++ {
		fresh := volume(t)
		left.Store(steps)
		err := Fill(t.Context(), fresh, source, quiet)
		if err == nil {
			g.Expect(steps).To(BeNumerically(">", 10))
			return
		}
		g.Expect(err).To(MatchError(crash))
		left.Store(1000)
		g.Expect(Fill(t.Context(), fresh, source, quiet)).To(Succeed())
		g.Expect(listing(g, fresh)).To(Equal(listing(g, old)), "after %d steps", steps)
	}
}

func TestFillResumesWithinAFile(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(old, fresh *os.Root) error
		offset    string
	}{
		"intact":              {func(_, _ *os.Root) error { return nil }, "100000"},
		"lost in a power cut": {func(_, fresh *os.Root) error { return fresh.WriteFile("big", make([]byte, 100_000), 0) }, "0"},
		"too long":            {func(_, fresh *os.Root) error { return fresh.WriteFile("big", make([]byte, 2*bigSize), 0) }, "0"},
		"the old volume was edited": {func(old, _ *os.Root) error {
			return errors.Join(old.Remove("holes"), old.Remove("empty"), old.WriteFile("empty", nil, 0o600),
				old.Remove("nothing"), old.Mkdir("nothing", 0o700), old.Remove("shared/big"), old.WriteFile("shared/big", []byte("its own"), 0o600))
		}, "100000"},
	} {
		t.Run(name, func(t *testing.T) {
			g, old, fresh := NewWithT(t), oldVolume(t), volume(t)
			g.Expect(Fill(t.Context(), fresh, serve(t, cutAfter(100_000, Source(old))), quiet)).To(MatchError(ErrUnreachable))
			g.Expect(IsMarked(fresh)).To(BeFalse())
			g.Expect(Skip(fresh)).To(MatchError(ContainSubstring("before its copy was finished")))
			g.Expect(c.meanwhile(old, fresh)).To(Succeed())

			offset := make(chan string, 1)
			g.Expect(Fill(t.Context(), fresh, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				Source(old).ServeHTTP(w, r)
				if r.URL.Query().Get("path") == "big" {
					offset <- w.Header().Get(offsetHeader)
				}
			})), quiet)).To(Succeed())
			g.Expect(<-offset).To(Equal(c.offset))
			g.Expect(listing(g, fresh)).To(Equal(listing(g, old)))
		})
	}
}

func TestFillRefusesAVolumeWithOtherData(t *testing.T) {
	g, fresh := NewWithT(t), volume(t)
	g.Expect(fresh.WriteFile("precious", []byte("data"), 0o600)).To(Succeed())
	before, source := listing(g, fresh), serve(t, Source(oldVolume(t)))
	for range 2 {
		g.Expect(Fill(t.Context(), fresh, source, quiet)).To(MatchError(ContainSubstring(`already holds "precious"`)))
	}
	g.Expect(Skip(fresh)).To(Succeed())
	g.Expect(Fill(t.Context(), fresh, source, quiet)).To(Succeed())
	g.Expect(listing(g, fresh)).To(Equal(before))
}

func TestFillNoticesAWriter(t *testing.T) {
	g, old, fresh := NewWithT(t), oldVolume(t), volume(t)
	source := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		Source(old).ServeHTTP(w, r)
		if r.URL.Query().Get("path") == "big" {
			_ = old.WriteFile("late", nil, 0o600)
		}
	}))
	g.Expect(Fill(t.Context(), fresh, source, quiet)).To(MatchError(ContainSubstring("changed during the copy")))
	g.Expect(IsMarked(fresh)).To(BeFalse())
}

func TestReplicasThatShareAVolumeCopyOnce(t *testing.T) {
	g, old, fresh := NewWithT(t), oldVolume(t), volume(t)
	source := serve(t, Source(old))
	var progress strings.Builder
	logger := log.New(&progress, "", 0)
	var replicas errgroup.Group
	for range 3 {
		replicas.Go(func() error { return Fill(t.Context(), fresh, source, logger) })
	}
	g.Expect(replicas.Wait()).To(Succeed())
	g.Expect(strings.Count(progress.String(), "copying")).To(Equal(1))
	g.Expect(listing(g, fresh)).To(Equal(listing(g, old)))
}

func TestAnotherUsersFileIsKeptOrRefused(t *testing.T) {
	g, fresh := NewWithT(t), volume(t)
	g.Expect(fresh.WriteFile("theirs", nil, 0o600)).To(Succeed())
	want := entry{Path: "theirs", Mode: 0o755 | fs.ModeSetgid, UID: 4321, GID: 8765, ModTime: time.Unix(1e9, 0)}
	err := settleOne(fresh, want)
	if os.Geteuid() == 0 {
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(listing(g, fresh)).To(ConsistOf(HavePrefix(`"theirs" grwxr-xr-x 4321:8765 `)))
	} else {
		g.Expect(err).To(MatchError(ContainSubstring(`"theirs" belongs to 4321:8765`)))
	}
	dropped := want
	dropped.Mode = 0o755
	g.Expect(compare(dropped, want)).To(MatchError(ContainSubstring("has the mode grwxr-xr-x")))
}

func TestOnlyTheKeysHoldersCopy(t *testing.T) {
	g := NewWithT(t)
	newTransport := func() *http.Transport {
		pair, err := pki.NewAuthority("copy", time.Now())
		g.Expect(err).NotTo(HaveOccurred())
		config, err := TLS(pair.Cert, pair.Key)
		g.Expect(err).NotTo(HaveOccurred())
		return &http.Transport{TLSClientConfig: config}
	}
	ours, wrongKey, noKey, wrongServer := newTransport(), newTransport(), newTransport(), newTransport()
	wrongKey.TLSClientConfig.VerifyConnection = nil
	noKey.TLSClientConfig.VerifyConnection, noKey.TLSClientConfig.Certificates = nil, nil
	wrongServer.TLSClientConfig.Certificates = ours.TLSClientConfig.Certificates
	server := httptest.NewUnstartedServer(Source(oldVolume(t)))
	server.TLS, server.Config.ErrorLog = ours.TLSClientConfig, quiet
	server.StartTLS()
	defer server.Close()
	fill := func(transport *http.Transport) error {
		return Fill(t.Context(), volume(t), Remote{Client: &http.Client{Transport: transport}, URL: server.URL}, quiet)
	}
	for _, refused := range []*http.Transport{wrongKey, noKey, wrongServer} {
		g.Expect(fill(refused)).To(MatchError(ErrUnreachable))
	}
	g.Expect(fill(ours)).To(Succeed())
}
