package main

import (
	"context"
	"errors"
	"log"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/examples/auditlog/proxy"
	"github.com/shardplane/shardplane/examples/auditlog/store"
)

const (
	// storeAddress is on loopback, so the only way in from outside the pod is the proxy.
	storeAddress = "127.0.0.1:8080"
	credentials  = "/credentials"
)

func storeCommand() *cobra.Command {
	var pod, writerURL string
	cmd := command("store", "Keep events in /data and answer queries", func(ctx context.Context) error {
		events, err := store.Open("/data")
		if err != nil {
			return err
		}
		follower := writerURL != "" && !strings.HasSuffix(pod, "-0")
		if follower {
			client, err := rest.HTTPClientFor(&rest.Config{
				BearerTokenFile: filepath.Join(credentials, "read-token"),
				TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(credentials, "ca.crt")},
			})
			if err != nil {
				return err
			}
			go wait.UntilWithContext(ctx, func(ctx context.Context) {
				if err := events.CatchUp(ctx, client, writerURL); err != nil {
					log.Print(err)
				}
			}, time.Second)
		}
		server := &http.Server{Addr: storeAddress, Handler: store.Server{Log: events, Name: pod, Follower: follower}}
		return serve(ctx, server, server.ListenAndServe)
	})
	cmd.Flags().StringVar(&pod, "pod", "", "this pod's name")
	cmd.Flags().StringVar(&writerURL, "writer", "", "the URL that all of a StatefulSet's pods but the first follow")
	return cmd
}

func proxyCommand() *cobra.Command {
	return command("proxy", "Authenticate the store's callers, on port 8443", func(ctx context.Context) error {
		read, readErr := os.ReadFile(filepath.Join(credentials, "read-token"))
		write, writeErr := os.ReadFile(filepath.Join(credentials, "write-token"))
		if err := errors.Join(readErr, writeErr); err != nil {
			return err
		}
		server := &http.Server{Addr: ":8443", Handler: proxy.New(&url.URL{Scheme: "http", Host: storeAddress}, string(read), string(write))}
		return serve(ctx, server, func() error {
			return server.ListenAndServeTLS(filepath.Join(credentials, "tls.crt"), filepath.Join(credentials, "tls.key"))
		})
	})
}

// serve listens until ctx ends, and then lets the running requests finish.
func serve(ctx context.Context, server *http.Server, listen func() error) error {
	server.ReadHeaderTimeout = 30 * time.Second
	failed := make(chan error, 1)
	go func() { failed <- listen() }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return server.Shutdown(context.WithoutCancel(ctx))
	}
}
