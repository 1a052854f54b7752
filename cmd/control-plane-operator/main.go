// Command control-plane-operator runs the hosted control planes of a management cluster.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	// The image has no file of public authorities, and backups go to clouds' buckets.
	_ "golang.org/x/crypto/x509roots/fallback"

	operator "github.com/shardplane/shardplane/control-plane-operator"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := operator.Command().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}
