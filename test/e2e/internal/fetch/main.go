// Command fetch caches the programs that the end-to-end tests start beside the cluster, where there is no network.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/test/e2e/internal/traefik"
	"github.com/shardplane/shardplane/test/internal/prom"
)

func main() {
	ctx := context.Background()
	_, s3 := testenv.S3Binary(ctx)
	_, kubernetes := kubebin.Find(ctx, testenv.DefaultVersion, os.Stderr, kubebin.APIServer, kubebin.ControllerManager, kubebin.Scheduler)
	_, helm := testenv.Helm(ctx)
	_, prometheus := prom.Find(ctx, prom.Server)
	_, gateway := traefik.Find(ctx)
	if err := errors.Join(s3, kubernetes, helm, prometheus, gateway); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}
