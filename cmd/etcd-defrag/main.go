// Command etcd-defrag runs beside every etcd member.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	sidecar "github.com/shardplane/shardplane/etcd-defrag"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := sidecar.Command().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}
