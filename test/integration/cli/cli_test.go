// Package cli_test runs the scripts in testdata against the real CLI.
package cli_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/test/internal/cli"
)

func TestMain(m *testing.M) { cli.Main(m) }

func TestOffline(t *testing.T) {
	fixture, err := filepath.Abs("../local/testdata/format1")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	runScripts(t, "testdata/offline", "FIXTURE="+fixture)
}

// The cluster is an apiserver alone, so an operator that is installed there never starts.
func TestAgainstACluster(t *testing.T) {
	admin := testenv.APIServer(t, testenv.Options{})
	config := clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{"test": {Server: admin.Host, CertificateAuthorityData: admin.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"test": {Token: admin.BearerToken, ClientCertificateData: admin.CertData, ClientKeyData: admin.KeyData}},
		Contexts: map[string]*clientcmdapi.Context{
			"first":  {Cluster: "test", AuthInfo: "test", Namespace: "one"},
			"second": {Cluster: "test", AuthInfo: "test", Namespace: "two"},
		},
		CurrentContext: "first",
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	NewWithT(t).Expect(clientcmd.WriteToFile(config, path)).To(Succeed())
	runScripts(t, "testdata/cluster", "CLUSTER="+path)
}

func TestWithALocalPlane(t *testing.T) {
	// Scripts have no home, and so no cache of programs.
	paths, err := kubebin.Find(t.Context(), testenv.DefaultVersion, os.Stderr, layout.Programs...)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	assets, plane := t.TempDir(), filepath.Join(t.TempDir(), "plane")
	for name, path := range paths {
		NewWithT(t).Expect(os.Symlink(path, filepath.Join(assets, name))).To(Succeed())
	}
	deaths.Guard(t, plane)
	t.Cleanup(func() { _ = exec.Command(cli.Path(t), "local", "down", "--dir", plane).Run() })
	runScripts(t, "testdata/local", "KUBEBUILDER_ASSETS="+assets, "PLANE="+plane)
}

func runScripts(t *testing.T, dir string, env ...string) {
	examples, err := filepath.Abs("../../../examples")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	program := cli.Path(t)
	testscript.Run(t, testscript.Params{
		Dir: dir,
		Setup: func(e *testscript.Env) error {
			e.Setenv("PATH", filepath.Dir(program)+string(os.PathListSeparator)+e.Getenv("PATH"))
			e.Vars = append(append(e.Vars, "EXAMPLES="+examples, "SHARDPLANE="+program), env...)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "resave": resave},
	})
}

// exits is `exits CODE PROGRAM ARGS...`, for where `! exec` cannot tell a failure from wrong usage.
func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM ARGS...")
	}
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); !errors.As(err, &exit) || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("want exit status %s, got %v", args[0], err)
	}
}

// resave is `resave ENCODING FROM TO`. It copies a text as a program on Windows would, with CRLF.
func resave(ts *testscript.TestScript, negated bool, args []string) {
	encodings := map[string]encoding.Encoding{
		"utf-8": unicode.UTF8, "utf-8-bom": unicode.UTF8BOM,
		"utf-16le": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "utf-16be": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	}
	if negated || len(args) != 3 || encodings[args[0]] == nil {
		ts.Fatalf("usage: resave ENCODING FROM TO")
	}
	text, err := encodings[args[0]].NewEncoder().String(strings.ReplaceAll(ts.ReadFile(args[1]), "\n", "\r\n"))
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[2]), []byte(text), 0o600))
}
