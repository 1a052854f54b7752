// Package seeds is how a restore's pod speaks to the operator and to the members that it fills.
package seeds

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/shardplane/shardplane/internal/atomicfile"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/plane"
)

// Name is that of the pod's component, Service, account and report. It and Port agree with assets/backup.
const (
	Name = "shardplane-restore"
	Port = 8443
)

// Serve hands the seeds in a directory to those whom config admits, until ctx ends. config is asked for
// each connection, because a new plane gets its keys only after the report.
func Serve(ctx context.Context, restoreID, dir string, config func(context.Context) (*tls.Config, error)) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /"+restoreID+"/{shard}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, os.DirFS(dir), restore.SeedFile("", r.PathValue("shard")))
	})
	server := &http.Server{
		Addr: fmt.Sprint(":", Port), Handler: mux, ReadHeaderTimeout: 30 * time.Second,
		ErrorLog:  slog.NewLogLogger(slog.DiscardHandler, slog.LevelInfo), // each probe is a failed handshake
		TLSConfig: &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) { return config(hello.Context()) }},
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ListenAndServeTLS("", ""); ctx.Err() == nil {
		return err
	}
	return nil
}

// Fetch writes a shard's seed to a new file, in a member's pod.
func Fetch(ctx context.Context, namespace, restoreID, shard, path string) error {
	config, err := credentials.PodDir.AnyShard().ClientTLS()
	if err != nil {
		return err
	}
	config.ServerName = credentials.SeedServerName
	web := http.Client{Transport: &http.Transport{
		TLSClientConfig: config, DisableKeepAlives: true, DialContext: (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSHandshakeTimeout: 30 * time.Second, ResponseHeaderTimeout: 30 * time.Second,
	}}
	url := fmt.Sprintf("https://%s:%d/%s/%s", plane.ServiceHost(Name, namespace), Port, restoreID, shard)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := web.Do(request)
	if err != nil {
		return member.Hold(fmt.Errorf("%s does not serve yet: %w", Name, errors.Unwrap(err)))
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return member.Hold(fmt.Errorf("%s answers %s", Name, response.Status))
	}
	return atomicfile.Create(path, response.Body)
}
