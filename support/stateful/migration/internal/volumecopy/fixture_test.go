package volumecopy

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

var quiet = log.New(io.Discard, "", 0)

// volume is an empty directory that can be removed whatever modes it ends up with.
func volume(t *testing.T) *os.Root {
	t.Helper()
	root, err := os.OpenRoot(t.TempDir())
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _, _ = sweep(root, ".", nil), root.Close() })
	return root
}

const bigSize = 300_000

// oldVolume holds one of everything.
func oldVolume(t *testing.T) *os.Root {
	t.Helper()
	g, root := NewWithT(t), volume(t)
	big := make([]byte, bigSize)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(big)
	for _, err := range []error{
		root.MkdirAll("shared/locked", 0o700), root.Mkdir("empty", 0o700), root.Mkdir("lost+found", 0o700),
		root.WriteFile("lost+found/#12", []byte("the file system's"), 0o600),
		root.WriteFile("big", big, 0o600), root.WriteFile("nothing", nil, 0o600),
		root.WriteFile("holes", append(append(make([]byte, 1<<20), 'x'), make([]byte, 1<<20)...), 0o600),
		root.WriteFile("shared/locked/key", []byte("secret"), 0o600),
		root.WriteFile("shared/tool", []byte("program"), 0o600),
		root.WriteFile("shared/lost+found", []byte("only the root's is special"), 0o600),
		root.WriteFile("odd \n%2f&#?name", []byte("odd"), 0o600),
		root.Link("big", "shared/big"), root.Link("big", "shared/locked/big"),
		root.Symlink("shared/tool", "relative"), root.Symlink("/nowhere", "dangling"), root.Symlink("..", "up"),
		syscall.Mkfifo(filepath.Join(root.Name(), "pipe"), 0o640),
		root.Chmod("shared/tool", 0o751|fs.ModeSetuid|fs.ModeSetgid), root.Chmod("shared/locked/key", 0o400), root.Chmod("nothing", 0o666),
		root.Chmod("shared/locked", 0o500), root.Chmod("shared", 0o770|fs.ModeSetgid), root.Chmod("empty", 0o777|fs.ModeSticky),
	} {
		g.Expect(err).NotTo(HaveOccurred())
	}
	_ = root.WriteFile("latin1-\xe9", []byte("not every file system takes this name"), 0o600)
	for i, name := range []string{"big", "dangling", "pipe", "shared/locked", "shared", "empty"} {
		g.Expect(setModTime(filepath.Join(root.Name(), name), time.Unix(1e9+int64(i), 123456789))).To(Succeed())
	}
	return root
}

// listing describes a volume without the code under test.
func listing(g Gomega, root *os.Root) (lines []string) {
	g.Expect(filepath.Walk(root.Name(), func(path string, info fs.FileInfo, err error) error {
		name, _ := filepath.Rel(root.Name(), path)
		if err != nil || name == "." || strings.HasPrefix(name, "lost+found") || strings.HasPrefix(name, ".shardplane-") {
			return err
		}
		stat := info.Sys().(*syscall.Stat_t)
		line := fmt.Sprintf("%q %v %d:%d %d", name, info.Mode(), stat.Uid, stat.Gid, info.ModTime().UnixNano())
		if info.Mode().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			line += fmt.Sprintf(" links=%d %x", stat.Nlink, sha256.Sum256(data))
		}
		target, _ := os.Readlink(path)
		lines = append(lines, line+" "+target)
		return err
	})).To(Succeed())
	return lines
}

func serve(t *testing.T, handler http.Handler) Remote {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Remote{Client: server.Client(), URL: server.URL}
}

// cutAfter breaks the big file's response after n bytes.
func cutAfter(n int, source http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("path") != "big" {
			source.ServeHTTP(w, r)
			return
		}
		whole := httptest.NewRecorder()
		source.ServeHTTP(whole, r)
		w.Header().Set(offsetHeader, whole.Header().Get(offsetHeader))
		_, _ = w.Write(whole.Body.Bytes()[:n])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
}

// onFlush replaces each fsync with a call of fn.
func onFlush(t *testing.T, fn func(name string) error) {
	original := flush
	flush = func(_ *os.Root, name string) error { return fn(name) }
	t.Cleanup(func() { flush = original })
}
