package objstore

import (
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"

	. "github.com/onsi/gomega"
)

func TestLinksCannotLeaveADirectory(t *testing.T) {
	g, dir, outside := NewWithT(t), t.TempDir(), t.TempDir()
	put(t, open(t, outside, Access{}), "file")
	g.Expect(os.Symlink(outside, filepath.Join(dir, "link"))).To(Succeed())

	escapes := MatchError(ContainSubstring("escapes"))
	for name, store := range map[string]Store{
		"link/file": open(t, dir, Access{}),
		"file":      volumeAt(dir, parse(t, "pvc://claim/link")),
	} {
		g.Expect(errorOf(read(t, store, name))).To(escapes)
		g.Expect(store.Put(t.Context(), name, noise(1))).To(escapes)
		g.Expect(store.Delete(t.Context(), name)).To(escapes)
	}
	g.Expect(open(t, dir, Access{}).List(t.Context())).To(ConsistOf(HaveField("Name", "link")))
	g.Expect(open(t, outside, Access{}).List(t.Context())).To(Equal([]Object{{"file", 4}}))

	// A link that the user names as the store is followed, and outlasts its last object.
	g.Expect(open(t, filepath.Join(dir, "link"), Access{}).Delete(t.Context(), "file")).To(Succeed())
	g.Expect(filepath.Join(dir, "link")).To(BeADirectory())
}

func TestModes(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	put(t, open(t, filepath.Join(dir, "own"), Access{}), "a/b")
	put(t, volumeAt(dir, parse(t, "pvc://claim/shared")), "a/b")
	for name, want := range map[string]fs.FileMode{
		"own": 0o700, "own/a": 0o700, "own/a/b": 0o600, "shared": 0o770, "shared/a": 0o770, "shared/a/b": 0o660,
	} {
		info, err := os.Stat(filepath.Join(dir, name))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(info.Mode().Perm()).To(Equal(want), name)
	}
}

func TestEmptyDirectoriesGo(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	store := open(t, filepath.Join(dir, "store"), Access{})
	g.Expect(store.Put(t.Context(), "a/b", iotest.ErrReader(io.ErrClosedPipe))).NotTo(Succeed())
	g.Expect(os.ReadDir(dir)).To(BeEmpty())

	for _, store := range []Store{store, volumeAt(dir, parse(t, "pvc://claim"))} {
		put(t, store, "a/b/c")
		g.Expect(store.Delete(t.Context(), "a/b/c")).To(Succeed())
		g.Expect(os.ReadDir(dir)).To(BeEmpty())
	}
}

func TestPutSurvivesADeleteBesideIt(t *testing.T) {
	store := open(t, filepath.Join(t.TempDir(), "store"), Access{})
	var writers sync.WaitGroup
	for i := range 2 {
		writers.Go(func() {
			for name, n := "a/"+strconv.Itoa(i), 0; n < 50; n++ {
				if err := store.Put(t.Context(), name, noise(1)); err != nil {
					t.Error(err)
				}
				if err := store.Delete(t.Context(), name); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
}

func TestAnUnfinishedFileIsListedUnderAnotherName(t *testing.T) {
	g, store := NewWithT(t), open(t, t.TempDir(), Access{})
	g.Expect(store.Put(t.Context(), "a/b", then(func() {
		g.Expect(store.List(t.Context())).To(ConsistOf(HaveField("Name", HavePrefix("a/.partial-"))))
	}))).To(Succeed())
}

func TestAPipeDoesNotBlock(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	pipe := filepath.Join(dir, "pipe")
	g.Expect(syscall.Mkfifo(pipe, 0o600)).To(Succeed())
	refused := MatchError(ContainSubstring("it is a pipe"))
	g.Expect(errorOf(read(t, open(t, dir, Access{}), "pipe"))).To(refused)
	for _, store := range []Store{open(t, pipe, Access{}), volumeAt(dir, parse(t, "pvc://claim/pipe"))} {
		g.Expect(errorOf(read(t, store, ""))).To(refused)
		g.Expect(errorOf(read(t, store, "below"))).To(MatchError(fs.ErrNotExist))
		g.Expect(store.Put(t.Context(), "below", noise(1))).NotTo(Succeed())
	}
}

// The limit is the whole process's, so the test runs itself again.
func TestFullDisk(t *testing.T) {
	const childEnv = "OBJSTORE_TEST_CHILD"
	g := NewWithT(t)
	if os.Getenv(childEnv) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestFullDisk$")
		child.Env = append(os.Environ(), childEnv+"=1")
		out, err := child.CombinedOutput()
		g.Expect(err).NotTo(HaveOccurred(), "%s", out)
		return
	}
	g.Expect(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 2 << 20, Max: 2 << 20})).To(Succeed())
	dir := t.TempDir()
	g.Expect(open(t, dir, Access{}).Put(t.Context(), "a/b", noise(3<<20))).To(MatchError(ContainSubstring("the disk is full")))
	g.Expect(os.ReadDir(dir)).To(BeEmpty())
}

func TestAVolumeNeedsItsMount(t *testing.T) {
	g := NewWithT(t)
	g.Expect(isMounted(t.TempDir())).To(BeFalse())
	g.Expect(errorOf(Open(parse(t, "pvc://claim/dir"), Access{}))).To(MatchError(ContainSubstring("a pod that mounts the claim")))
}

func BenchmarkDirectoryPut(b *testing.B) {
	const size = 1 << 30
	store := open(b, b.TempDir(), Access{})
	b.SetBytes(size)
	for b.Loop() {
		NewWithT(b).Expect(store.Put(b.Context(), "a", noise(size))).To(Succeed())
	}
}
