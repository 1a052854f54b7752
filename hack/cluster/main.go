// Command cluster runs a Kubernetes cluster with real pods in namespaces of its own,
// without Docker or a registry. See docs/internals/test-cluster.md.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/shardplane/shardplane/hack/cluster/internal/lifecycle"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("cluster: ")
	syscall.Umask(0o022) // Pods see the modes of volumes.
	os.Exit(run())
}

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A reader of the output that goes away must not end this process before its clean-up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err := newCommand().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	log.Print(err)
	if status, ok := errors.AsType[lifecycle.ExitStatus](err); ok {
		return int(status)
	}
	return 1
}
