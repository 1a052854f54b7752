// Package traefik finds the Gateway controller of the end-to-end tests.
package traefik

import (
	"context"
	"os"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
)

// Find returns the program's path, and fetches it if need be.
func Find(ctx context.Context) (string, error) {
	return kubebin.Tool{Program: "traefik", Package: "traefik", Version: "3.7.1", Probe: []string{"version"}}.Find(ctx, os.Stderr)
}
