// Package mutation plants a fault in the product's source, for one build, to show that a test would find it.
package mutation

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// Mutation replaces a text that File, a path from the module's root, has once.
type Mutation struct{ File, Text, Replacement string }

func moduleRoot() string {
	_, self, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(self), "../../..")
}

// Source returns the file as it is with the fault.
func (m Mutation) Source(t *testing.T) string {
	t.Helper()
	source, err := os.ReadFile(filepath.Join(moduleRoot(), m.File))
	if n := strings.Count(string(source), m.Text); n != 1 {
		t.Fatalf("a mutation needs %q once in %s, and found it %d times (read error: %v)", m.Text, m.File, n, err)
	}
	return strings.Replace(string(source), m.Text, m.Replacement, 1)
}

// Go returns a go command, such as build or test, that sees the fault. It runs in the module's root.
func (m Mutation) Go(t *testing.T, verb string, args ...string) *exec.Cmd {
	t.Helper()
	g, dir := NewWithT(t), t.TempDir()
	mutated, overlay := filepath.Join(dir, "mutated.go"), filepath.Join(dir, "overlay.json")
	g.Expect(os.WriteFile(mutated, []byte(m.Source(t)), 0o600)).To(Succeed())
	replace, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{m.File: mutated}})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.WriteFile(overlay, replace, 0o600)).To(Succeed())
	cmd := exec.CommandContext(t.Context(), "go", append([]string{verb, "-overlay", overlay}, args...)...)
	cmd.Dir = moduleRoot()
	return cmd
}
