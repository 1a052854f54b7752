// Command cluster-api-provider is Shardplane's control plane provider for Cluster API.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	provider "github.com/shardplane/shardplane/cluster-api-provider"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := provider.Command().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}
