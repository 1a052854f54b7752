// Command etcd-router runs beside a kube-apiserver that needs it. It is a program of its own to keep it small.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/shardplane/shardplane/internal/router"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := router.NewCommand(router.InPod).ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}
