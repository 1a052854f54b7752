package router

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

const (
	// Name is that of the router's container, and of its local process.
	Name = "router"
	// LivePath answers for as long as the process runs, whatever the shards do.
	LivePath = "/livez"
	// scrapers is the group of the only clients who get a pod's metrics. Tenants have certificates of the same CA.
	scrapers = "system:monitoring"

	configPoll = 250 * time.Millisecond

	// The live heap is a few megabytes, which Go's default would collect hundreds of times a second.
	gcPercent, memoryLimit = 400, 96 << 20
)

type options struct {
	read                 Plane
	plane                string
	servers              int
	tls                  etcdcluster.TLSFiles
	socket, statusSocket string
	liveAddress          string
	metricsAddress       string
	metricsTLS           etcdcluster.TLSFiles
	tlsMinVersion        string
	ciphers              []string
}

// NewCommand returns the program.
func NewCommand(read Plane) *cobra.Command {
	o := options{read: read}
	cmd := &cobra.Command{
		Use:          Name,
		Short:        "Send each of one kube-apiserver's requests to the etcd shard of its kind",
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return o.run(cmd.Context(), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.socket, "socket", "", "the Unix socket on which kube-apiserver is served")
	flags.StringVar(&o.plane, "plane", "", "the namespace or the directory of the plane, whose record has the layout")
	flags.IntVar(&o.servers, "servers", 1, "the number of the set that this kube-apiserver belongs to")
	flags.StringVar(&o.tls.CA, "cacert", "", "the authorities of all shards")
	flags.StringVar(&o.tls.Cert, "cert", "", "the client certificate")
	flags.StringVar(&o.tls.Key, "key", "", "its key")
	flags.StringVar(&o.statusSocket, "status-socket", "", "a Unix socket for /livez, /move and /metrics")
	flags.StringVar(&o.liveAddress, "live-address", "", "a TCP address for /livez and /move")
	flags.StringVar(&o.metricsAddress, "metrics-address", "", "a TCP address for /metrics, over TLS")
	flags.StringVar(&o.metricsTLS.CA, "metrics-cacert", "", "the authority of the scrapers")
	flags.StringVar(&o.metricsTLS.Cert, "metrics-cert", "", "the certificate that they are shown")
	flags.StringVar(&o.metricsTLS.Key, "metrics-key", "", "its key")
	flags.StringVar(&o.tlsMinVersion, "tls-min-version", "TLS1.2", "the lowest version that they may use")
	flags.StringSliceVar(&o.ciphers, "cipher-suites", nil, "the suites that they may use")
	return cmd
}

func (o *options) run(ctx context.Context, log *slog.Logger) error {
	if o.socket == "" || o.plane == "" {
		return errors.New("--socket and --plane are required")
	}
	config, err := o.read.Config(o.plane, o.servers)
	if err != nil {
		return err
	}
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(gcPercent)
		debug.SetMemoryLimit(memoryLimit)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	router := New(config, o.tls, registry, log)
	listener, err := listen("unix", o.socket)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return router.Serve(ctx, listener) })
	group.Go(func() error {
		for delay.Sleep(ctx, configPoll) {
			// A record that does not fit is one that has moved on from these apiservers, which are about to end.
			if config, err := o.read.Config(o.plane, o.servers); err == nil {
				router.Configure(config)
			}
		}
		return nil
	})

	live := func(http.ResponseWriter, *http.Request) {}
	status := func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(router.Status()) } // the caller has gone
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}).ServeHTTP
	group.Go(func() error {
		return serveHTTP(ctx, "unix", o.statusSocket, nil, handlers{LivePath: live, StatusPath: status, "/metrics": metrics})
	})
	group.Go(func() error {
		return serveHTTP(ctx, "tcp", o.liveAddress, nil, handlers{LivePath: live, StatusPath: status})
	})
	group.Go(func() error {
		config, err := o.metricsTLS.ServerTLS(o.tlsMinVersion, o.ciphers)
		if err != nil {
			return err
		}
		return serveHTTP(ctx, "tcp", o.metricsAddress, config, handlers{"/metrics": onlyScrapers(metrics)})
	})
	return group.Wait()
}

// listen replaces the socket of a router that was killed. The socket's directory keeps other users out.
func listen(network, address string) (net.Listener, error) {
	if network == "unix" {
		if err := os.Remove(address); err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
	}
	return net.Listen(network, address)
}

type handlers map[string]http.HandlerFunc

// serveHTTP runs a server until ctx ends, unless the address is empty.
func serveHTTP(ctx context.Context, network, address string, config *tls.Config, paths handlers) error {
	if address == "" {
		return nil
	}
	listener, err := listen(network, address)
	if err != nil {
		return err
	}
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	mux := http.NewServeMux()
	for path, handler := range paths {
		mux.Handle("GET "+path, handler)
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func onlyScrapers(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		if !slices.Contains(request.TLS.PeerCertificates[0].Subject.Organization, scrapers) {
			http.Error(w, "only the group "+scrapers+" may read this", http.StatusForbidden)
			return
		}
		next(w, request)
	}
}
