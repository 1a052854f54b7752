// Package seeds is how a restore's pod speaks to the operator, and how it and the mover fill members.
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
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Name is that of the pod's component, Service, account and report. It and Port agree with assets/backup.
const (
	Name = "shardplane-restore"
	Port = 8443
	// MoverName is that of the mover's component and Service. It agrees with assets/etcd.
	MoverName = "shardplane-mover"
)

// Serve hands the seeds in a directory to those whom config admits, until ctx ends. config is asked for
// each connection, because a new plane gets its keys only after the report.
func Serve(ctx context.Context, id, dir string, config func(context.Context) (*tls.Config, error)) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /"+id+"/{shard}", func(w http.ResponseWriter, r *http.Request) {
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
func Fetch(ctx context.Context, namespace string, from record.Seed, shard, path string) error {
	server := Name
	if from.Moved {
		server = MoverName
	}
	config, err := credentials.PodDir.AnyShard().ClientTLS()
	if err != nil {
		return err
	}
	config.ServerName = credentials.SeedServerName
	web := http.Client{Transport: &http.Transport{
		TLSClientConfig: config, DisableKeepAlives: true, DialContext: (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSHandshakeTimeout: 30 * time.Second, ResponseHeaderTimeout: 30 * time.Second,
	}}
	url := fmt.Sprintf("https://%s:%d/%s/%s", plane.ServiceHost(server, namespace), Port, from.ID, shard)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := web.Do(request)
	if err != nil {
		return member.Hold(fmt.Errorf("%s does not serve yet: %w", server, errors.Unwrap(err)))
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return member.Hold(fmt.Errorf("%s has no seed yet, and answers %s", server, response.Status))
	}
	return atomicfile.Create(path, response.Body)
}
