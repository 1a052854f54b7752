// Package testenv runs a real etcd and a real kube-apiserver for tests, on loopback and without
// privileges. What a test starts is stopped when the test ends. A missing program fails the test,
// and so does one that ends by itself or logs a panic.
package testenv

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
)

// Binary returns the path of a Kubernetes program, and fetches it if need be.
// An empty version means Version.
func Binary(t testing.TB, name, version string) string {
	t.Helper()
	path, err := binary(t.Context(), name, version)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func binary(ctx context.Context, name, version string) (string, error) {
	paths, err := kubebin.Find(ctx, cmp.Or(version, Version()), os.Stderr, name)
	return paths[name], err
}

// Start runs a Kubernetes program until the test ends, and does not wait for it.
func Start(t testing.TB, name string, flags ...string) {
	t.Helper()
	p, err := startProcess(Binary(t, name, ""), flags, filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", name, p.logTail())
		}
	})
	stopWith(t, p.stop)
}
