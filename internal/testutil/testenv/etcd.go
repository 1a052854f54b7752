package testenv

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
)

// startTimeout is generous because test packages start their servers side by side.
const startTimeout = 3 * time.Minute

// Etcd starts an empty single-member etcd in this process and returns its plain HTTP URL.
func Etcd(t testing.TB, adjust ...func(*embed.Config)) string {
	t.Helper()
	endpoint, stop, err := startEtcd(adjust...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return endpoint
}

func startEtcd(adjust ...func(*embed.Config)) (endpoint string, stop func(), err error) {
	dir, err := os.MkdirTemp("", "testenv-etcd-")
	if err != nil {
		return "", nil, err
	}
	anyPort := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	cfg := embed.NewConfig()
	cfg.Dir = dir
	cfg.ListenClientUrls, cfg.AdvertiseClientUrls = anyPort, anyPort
	cfg.ListenPeerUrls, cfg.AdvertisePeerUrls = anyPort, anyPort
	cfg.InitialCluster = cfg.InitialClusterFromName(cfg.Name)
	cfg.EnableGRPCGateway = false // it would dial port 0
	cfg.UnsafeNoFsync = true
	cfg.TickMs, cfg.ElectionMs = 10, 100 // a lone member need not wait a second to elect itself
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	for _, change := range adjust {
		change(cfg)
	}

	server, err := embed.StartEtcd(cfg)
	if err != nil {
		return "", nil, errors.Join(fmt.Errorf("start etcd: %w", err), os.RemoveAll(dir))
	}
	stop = func() {
		server.Close()
		_ = os.RemoveAll(dir)
	}
	select {
	case <-server.Server.ReadyNotify():
		return "http://" + server.Clients[0].Addr().String(), stop, nil
	case <-time.After(startTimeout):
		stop()
		return "", nil, fmt.Errorf("etcd was not ready after %s", startTimeout)
	}
}
