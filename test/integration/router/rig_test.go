package router

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/router"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/support/shard"
)

const (
	widgets = "/registry/example.com/widgets/"
	// patience is generous because test packages share the machine.
	patience = 30 * time.Second
)

// rig is a router before the default shard, and one for the group example.com.
type rig struct {
	*WithT
	t            *testing.T
	ctx          context.Context
	main, custom *member
	// api is what kube-apiserver would use.
	api      *kubernetes.Client
	registry *prometheus.Registry
	tls      etcdcluster.TLSFiles
	router   *router.Router
	stop     func()
}

// member is a shard of one, with a client that goes past the router.
type member struct {
	*clientv3.Client
	*wire
	shard router.Shard
}

func newMember(t *testing.T, name string, kinds []string, adjust ...func(*embed.Config)) *member {
	url := testenv.Etcd(t, append(adjust, func(c *embed.Config) { c.WatchProgressNotifyInterval = time.Second })...)
	m := &member{Client: connect(t, url).Client, wire: newWire(t, url)}
	identity := &record.Identity{Plane: "ours", Shard: name, Generation: 1, Kinds: kinds, Incarnation: record.Incarnation{Token: "first"}}
	m.shard = router.Shard{Name: name, Generation: 1, Kinds: kinds, Endpoints: []string{m.url()}, Identity: identity}
	stored, err := json.Marshal(identity)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	NewWithT(t).Expect(m.Put(t.Context(), record.IdentityKey, string(stored))).Error().NotTo(HaveOccurred())
	return m
}

func connect(t *testing.T, url string) *kubernetes.Client {
	client, err := kubernetes.New(clientv3.Config{Endpoints: []string{url}, Logger: zap.NewNop()})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// newRig adjusts the custom shard's etcd.
func newRig(t *testing.T, adjust ...func(*embed.Config)) *rig {
	r := emptyRig(t)
	r.main, r.custom = newMember(t, shard.Default, nil), newMember(t, "custom", []string{"*.example.com"}, adjust...)
	r.start(router.Config{Shards: []router.Shard{r.main.shard, r.custom.shard}})
	return r
}

func emptyRig(t *testing.T) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), 4*patience)
	t.Cleanup(cancel)
	r := &rig{WithT: NewWithT(t), t: t, ctx: ctx}
	r.SetDefaultEventuallyTimeout(patience)
	return r
}

// start runs a router until the test ends, and has api use it.
func (r *rig) start(config router.Config) {
	dir, err := os.MkdirTemp("", "router") // a test's own folder has too long a name for a socket
	r.Expect(err).NotTo(HaveOccurred())
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	r.Expect(err).NotTo(HaveOccurred())
	config.KeyPrefix, r.registry = cmp.Or(config.KeyPrefix, "/registry"), prometheus.NewRegistry()
	r.router = router.New(config, r.tls, r.registry, slog.New(slog.NewTextHandler(r.t.Output(), nil)))

	ctx, stop := context.WithCancel(context.Background())
	r.stop = stop
	served := r.router
	var serving sync.WaitGroup
	serving.Go(func() { r.Expect(served.Serve(ctx, listener)).To(Succeed()) })
	r.t.Cleanup(func() {
		stop()
		serving.Wait()
		_ = os.RemoveAll(dir)
	})
	r.api = connect(r.t, "unix://"+listener.Addr().String())
}

// create returns the revision of a write that must succeed.
func (r *rig) create(key, value string) int64 {
	r.THelper()
	done, err := r.api.OptimisticPut(r.ctx, key, []byte(value), 0, kubernetes.PutOptions{})
	r.Expect(done.Succeeded, err).To(BeTrue())
	return done.Revision
}

// begin starts a create, and has its error, or errRefused if its comparison failed.
func (r *rig) begin(key, value string) <-chan error {
	result := make(chan error, 1)
	go func() {
		done, err := r.api.OptimisticPut(r.ctx, key, []byte(value), 0, kubernetes.PutOptions{})
		if err == nil && !done.Succeeded {
			err = errRefused
		}
		result <- err
	}()
	return result
}

var errRefused = errors.New("the key exists")

// keys lists those of Kubernetes that a shard has.
func (r *rig) keys(m *member) (keys []string) {
	found, err := m.Get(r.ctx, "/registry/", clientv3.WithPrefix(), clientv3.WithKeysOnly())
	r.Expect(err).NotTo(HaveOccurred())
	for _, kv := range found.Kvs {
		keys = append(keys, string(kv.Key))
	}
	return keys
}

// metric adds up the series whose labels have all the values.
func (r *rig) metric(name string, values ...string) (sum float64) {
	families, err := r.registry.Gather()
	r.Expect(err).NotTo(HaveOccurred())
	for _, family := range families {
		for _, series := range family.Metric {
			lacks := func(value string) bool {
				return !slices.ContainsFunc(series.Label, func(l *dto.LabelPair) bool { return l.GetValue() == value })
			}
			if family.GetName() == "shardplane_router_"+name && !slices.ContainsFunc(values, lacks) {
				sum += series.GetCounter().GetValue() + series.GetGauge().GetValue()
			}
		}
	}
	return sum
}
