package kubebin_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
)

const version = "v1.34.3"

// machine has nothing installed, an empty cache, and a local server in place of the release host.
type machine struct {
	*WithT
	t                  *testing.T
	assets, bin, cache string
	runs               string // a file that grows whenever a program runs
	downloads          atomic.Int32
}

// newMachine serves the release from serve, or a correct one if that is nil.
func newMachine(t *testing.T, serve http.HandlerFunc) *machine {
	m := &machine{WithT: NewWithT(t), t: t, assets: t.TempDir(), bin: t.TempDir(), cache: t.TempDir(), runs: filepath.Join(t.TempDir(), "runs")}
	if serve == nil {
		serve = m.release(version)
	}
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	t.Setenv("SHARDPLANE_RELEASE_URL", server.URL)
	t.Setenv("SHARDPLANE_CACHE", m.cache)
	t.Setenv("KUBEBUILDER_ASSETS", m.assets)
	t.Setenv("PATH", m.bin)
	return m
}

// program is a script that answers for its version as the real ones do.
func (m *machine) program(reports string) string {
	return fmt.Sprintf(`#!/bin/sh
echo run >> '%s'
case "${0##*/} $*" in
"kubectl version --client") echo "Client Version: %s"; echo "Kustomize Version: v5.7.1";;
kube-*" --version") echo "Kubernetes %[2]s";;
esac
`, m.runs, reports)
}

func (m *machine) release(reports string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case path.Dir(r.URL.Path) != path.Join("/", version, "bin", runtime.GOOS, runtime.GOARCH):
			http.NotFound(w, r)
		case path.Ext(r.URL.Path) == ".sha256":
			_, _ = fmt.Fprintf(w, "%x\n", sha256.Sum256([]byte(m.program(reports))))
		default:
			m.downloads.Add(1)
			_, _ = io.WriteString(w, m.program(reports))
		}
	}
}

func (m *machine) install(dir, name, script string) string {
	file := filepath.Join(dir, name)
	m.Expect(os.WriteFile(file, []byte(script), 0o755)).To(Succeed())
	return file
}

func (m *machine) find(names ...string) (map[string]string, error) {
	return kubebin.Find(m.t.Context(), version, nil, names...)
}

func (m *machine) cached() []string {
	files, err := filepath.Glob(filepath.Join(m.cache, "kubernetes", "*", "*"))
	m.Expect(err).NotTo(HaveOccurred())
	var names []string
	for _, file := range files {
		if name := filepath.Base(file); name != ".lock" {
			names = append(names, name)
		}
	}
	return names
}

func TestFindPrefersInstalledProgramsOfTheExactVersion(t *testing.T) {
	m := newMachine(t, nil)
	m.install(m.bin, kubebin.APIServer, m.program(version))
	m.install(m.assets, kubebin.Kubectl, m.program(version+"0"))
	m.install(m.bin, kubebin.Scheduler, m.program(version+"-rc.1"))
	inAssets := m.install(m.assets, kubebin.APIServer, m.program(version))
	onPath := m.install(m.bin, kubebin.Kubectl, m.program(version))

	m.Expect(m.find(kubebin.APIServer, kubebin.Kubectl, kubebin.Scheduler)).To(And(
		HaveKeyWithValue(kubebin.APIServer, inAssets),
		HaveKeyWithValue(kubebin.Kubectl, onPath),
		HaveKeyWithValue(kubebin.Scheduler, HavePrefix(m.cache))))
}

func TestFindDownloadsOnceAndThenRunsNothing(t *testing.T) {
	m := newMachine(t, nil)
	var progress strings.Builder
	paths, err := kubebin.Find(t.Context(), version, &progress, kubebin.APIServer)
	m.Expect(err).NotTo(HaveOccurred())
	m.Expect(progress.String()).To(MatchRegexp(`Downloading http.*/kube-apiserver\n  kube-apiserver: \d+ of \d+ MiB`))
	m.Expect(os.Remove(m.runs)).To(Succeed())

	m.Expect(m.find(kubebin.APIServer)).To(Equal(paths))
	m.Expect(m.downloads.Load()).To(BeEquivalentTo(1))
	m.Expect(m.runs).NotTo(BeAnExistingFile())
}

func TestConcurrentCallersShareOneDownload(t *testing.T) {
	m := newMachine(t, nil)
	errs := make([]error, 8)
	var callers sync.WaitGroup
	for i := range errs {
		callers.Go(func() { _, errs[i] = m.find(kubebin.APIServer, kubebin.Kubectl) })
	}
	callers.Wait()
	m.Expect(errs).To(HaveEach(Succeed()))
	m.Expect(m.downloads.Load()).To(BeEquivalentTo(2))
}

func TestFindKeepsNothingFromABadRelease(t *testing.T) {
	var m *machine
	for want, serve := range map[string]http.HandlerFunc{
		"404 Not Found":          http.NotFound,
		"not a SHA-256 checksum": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") },
		"is v1.33.4, not v1.34.3": func(w http.ResponseWriter, r *http.Request) {
			m.release("v1.33.4")(w, r)
		},
		"but the release lists": func(w http.ResponseWriter, r *http.Request) {
			m.release(version)(w, r)
			_, _ = io.WriteString(w, "\n")
		},
	} {
		t.Run(want, func(t *testing.T) {
			m = newMachine(t, serve)
			_, err := m.find(kubebin.APIServer)
			m.Expect(err).To(MatchError(And(ContainSubstring(want), ContainSubstring("KUBEBUILDER_ASSETS"))))
			m.Expect(m.cached()).To(BeEmpty())
			if !strings.HasPrefix(want, "is v") {
				m.Expect(m.runs).NotTo(BeAnExistingFile(), "an unverified program must not run")
			}
		})
	}
}

func TestFindRecoversFromAnInterruption(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	var m *machine
	m = newMachine(t, func(w http.ResponseWriter, r *http.Request) {
		if ctx.Err() != nil || path.Ext(r.URL.Path) == ".sha256" {
			m.release(version)(w, r)
			return
		}
		_, _ = io.WriteString(w, "#!/bin")
		_ = http.NewResponseController(w).Flush()
		interrupt()
		<-r.Context().Done()
	})
	_, err := kubebin.Find(ctx, version, nil, kubebin.APIServer)
	m.Expect(err).To(MatchError(context.Canceled))
	m.Expect(m.cached()).To(BeEmpty())

	// A caller that is killed cannot clean up.
	left := filepath.Join(m.cache, "kubernetes", version+"-"+runtime.GOOS+"-"+runtime.GOARCH, ".staging", "1")
	m.Expect(os.MkdirAll(left, 0o755)).To(Succeed())
	m.install(left, kubebin.APIServer, "#!/bin")
	m.Expect(m.find(kubebin.APIServer)).To(HaveLen(1))
	m.Expect(m.cached()).To(ConsistOf(kubebin.APIServer))
}

// micromamba installs a stand-in that supplies the server package, and returns the file of its arguments.
func (m *machine) micromamba(reports string) string {
	args := filepath.Join(m.t.TempDir(), "args")
	m.install(m.bin, "micromamba", fmt.Sprintf(`#!/bin/sh
PATH=/usr/bin:/bin
echo "$*" > '%s'
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin"
for name in kube-apiserver kube-controller-manager kube-scheduler; do cp '%s' "$2/bin/$name"; done
`, args, m.install(m.t.TempDir(), "program", m.program(reports))))
	return args
}

func TestFindPrefersCondaForge(t *testing.T) {
	m := newMachine(t, nil)
	args := m.micromamba(version)
	m.Expect(m.find(kubebin.APIServer)).To(HaveKeyWithValue(kubebin.APIServer, BeARegularFile()))
	m.Expect(os.ReadFile(args)).To(HaveSuffix("--override-channels --channel conda-forge --no-deps kubernetes-server==1.34.3\n"))
	m.Expect(m.cached()).To(ConsistOf(kubebin.APIServer, kubebin.ControllerManager, kubebin.Scheduler))
	m.Expect(m.downloads.Load()).To(BeZero())
}

func TestFindFallsBackWhenCondaForgeHasAnotherVersion(t *testing.T) {
	m := newMachine(t, nil)
	m.micromamba("v1.33.4")
	m.Expect(m.find(kubebin.APIServer)).To(HaveLen(1))
	m.Expect(m.cached()).To(ConsistOf(kubebin.APIServer))
	m.Expect(m.downloads.Load()).To(BeEquivalentTo(1))
}

func TestFindErrorsSayWhatToDo(t *testing.T) {
	m := newMachine(t, http.NotFound)
	_, err := kubebin.Find(t.Context(), "../1.34", nil, kubebin.APIServer)
	m.Expect(err).To(MatchError(ContainSubstring("write it like v1.34.3")))
	_, err = m.find("kubelet")
	m.Expect(err).To(MatchError(`unknown Kubernetes program "kubelet"`))

	m.install(m.bin, "micromamba", "#!/bin/sh\necho no such package; exit 1\n")
	_, err = m.find(kubebin.APIServer)
	m.Expect(err).To(MatchError(And(ContainSubstring("no such package"), ContainSubstring("404"))))

	t.Setenv("SHARDPLANE_CACHE", m.install(m.cache, "a-file", ""))
	_, err = m.find(kubebin.APIServer)
	m.Expect(err).To(MatchError(ContainSubstring("set SHARDPLANE_CACHE")))
}
