// Package cli builds the real CLI, once, for the tests of a package.
package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const mainPackage = "github.com/shardplane/shardplane/cmd/shardplane"

var dir string

// Main is the TestMain of a package that calls Path.
func Main(m *testing.M) {
	m.Run()
	if dir != "" {
		_ = os.RemoveAll(dir)
	}
}

// Path returns the program, alone in its directory.
func Path(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var build = sync.OnceValues(func() (path string, err error) {
	if dir, err = os.MkdirTemp("", "shardplane-cli-"); err != nil {
		return "", err
	}
	path = filepath.Join(dir, "shardplane")
	if out, err := exec.Command("go", "build", "-tags=failpoints", "-ldflags=-s -w", "-o", path, mainPackage).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the CLI: %w\n%s", err, out)
	}
	return path, touchSources()
})

// touchSources shows `go test` what the program was built from, or it would reuse a result after a change.
func touchSources() error {
	const sources = `{{if and .Module .Module.Main}}{{.Dir}}{{"\n"}}{{range .EmbedFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	out, err := exec.Command("go", "list", "-deps", "-f", sources, mainPackage).Output()
	if err != nil {
		return fmt.Errorf("list the CLI's sources: %w", err)
	}
	for line := range strings.Lines(string(out)) {
		if f, err := os.Open(strings.TrimSpace(line)); err == nil {
			_ = f.Close()
		}
	}
	return nil
}
