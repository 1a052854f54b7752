// Package conformance runs upstream's conformance tests, as hack/make/conformance.mk builds them.
package conformance

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

//go:embed nodeless.txt
var nodeless string

// Suite is one run of the tests.
type Suite struct {
	Kubeconfig, Kubectl string
	// Parallel is how many run at once. Those that upstream marks as serial follow, one at a time.
	Parallel int
	// Focus is a regular expression that narrows the run.
	Focus string
}

// Dir has the programs and the images.
func Dir(t *testing.T) string {
	t.Helper()
	dir := os.Getenv("CONFORMANCE_DIR")
	NewWithT(t).Expect(dir).NotTo(BeEmpty(), "CONFORMANCE_DIR is not set; run `make conformance` or `make e2e`")
	return dir
}

// WithoutNodes runs those that need none.
func (s Suite) WithoutNodes(t *testing.T) {
	t.Helper()
	names := strings.Split(strings.TrimSpace(nodeless), "\n")
	NewWithT(t).Expect(all(t)).To(ContainElements(names), "nodeless.txt names a test that this version lacks")
	s.run(t, names, "--allowed-not-ready-nodes=-1", "--num-nodes=0", "--minStartupPods=-1", "--system-daemonsets-startup-timeout=0")
}

// WithNodes runs all, on a cluster of at least two.
func (s Suite) WithNodes(t *testing.T) {
	t.Helper()
	s.run(t, all(t))
}

func all(t *testing.T) (names []string) {
	t.Helper()
	g := NewWithT(t)
	list, err := exec.CommandContext(t.Context(), filepath.Join(Dir(t), "e2e.test"), "--list-conformance-tests").Output()
	g.Expect(err).NotTo(HaveOccurred())
	var tests []struct {
		Name string `json:"codename"`
	}
	g.Expect(yaml.Unmarshal(list, &tests)).To(Succeed())
	for _, test := range tests {
		names = append(names, test.Name)
	}
	return names
}

// run fails unless each test has passed. One that skips itself has not.
func (s Suite) run(t *testing.T, names []string, flags ...string) {
	t.Helper()
	g, focus := NewWithT(t), regexp.MustCompile(s.Focus)
	names = slices.DeleteFunc(names, func(name string) bool { return !focus.MatchString(name) })
	g.Expect(names).NotTo(BeEmpty(), "no test matches %q", s.Focus)
	output := filepath.Join(Dir(t), "results", filepath.Base(t.Name()))
	g.Expect(os.RemoveAll(output)).To(Succeed())
	g.Expect(os.MkdirAll(output, 0o755)).To(Succeed())
	t.Logf("running %d tests; see %s", len(names), filepath.Join(output, logFile))

	runErr := s.ginkgo(t.Context(), Dir(t), output, names, flags)
	results, err := readResults(filepath.Join(output, reportFile))
	g.Expect(err).NotTo(HaveOccurred(), "ginkgo: %v", runErr)
	passed := 0
	for _, name := range names {
		if r := results[name]; r.State == "passed" {
			passed++
		} else {
			t.Errorf("%s\n%s: %.1000s", name, r.State, r.Failure.Message)
		}
	}
	t.Logf("%d of %d passed; the version has %d", passed, len(names), len(all(t)))
	if runErr != nil {
		t.Errorf("ginkgo: %v", runErr)
	}
}

const (
	logFile    = "ginkgo.log"
	reportFile = "report.json"
)

func (s Suite) ginkgo(ctx context.Context, tools, output string, names, flags []string) error {
	log, err := os.Create(filepath.Join(output, logFile))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	args := []string{fmt.Sprint("--procs=", s.Parallel), "--timeout=90m", "--no-color", "--silence-skips", "--output-dir=" + output, "--json-report=" + reportFile}
	for _, name := range names {
		args = append(args, "--focus="+regexp.QuoteMeta(name))
	}
	args = append(args, filepath.Join(tools, "e2e.test"), "--", "--provider=skeleton", "--kubeconfig="+s.Kubeconfig, "--kubectl-path="+s.Kubectl)
	cmd := exec.CommandContext(ctx, filepath.Join(tools, "ginkgo"), append(args, flags...)...)
	cmd.Stdout, cmd.Stderr, cmd.Env = log, log, append(os.Environ(), "KUBECACHEDIR="+filepath.Join(output, "kubectl"))
	// On an interrupt, ginkgo ends the processes that it has started.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, time.Minute
	return cmd.Run()
}

// result is a test's entry in ginkgo's report.
type result struct {
	ContainerHierarchyTexts []string
	LeafNodeText, State     string
	Failure                 struct{ Message string }
}

func readResults(path string) (map[string]result, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var suites []struct{ SpecReports []result }
	if err := json.Unmarshal(data, &suites); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	results := map[string]result{}
	for _, suite := range suites {
		for _, r := range suite.SpecReports {
			results[strings.Join(append(r.ContainerHierarchyTexts, r.LeafNodeText), " ")] = r
		}
	}
	return results, nil
}
