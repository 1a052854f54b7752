package testenv

import (
	"context"
	"os"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
)

// Helm returns the path of helm, and fetches it if need be. One on PATH must be 3.17 or later.
func Helm(ctx context.Context) (string, error) {
	return kubebin.Tool{Program: "helm", Package: "kubernetes-helm", Version: "4.2.0", Probe: []string{"version"}}.Find(ctx, os.Stderr)
}
