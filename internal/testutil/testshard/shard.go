package testshard

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Patience is generous because test packages share the machine.
const Patience = 90 * time.Second

// Shard is a shard called "s" whose members run in this process, on loopback, with their real
// certificates and configuration. None runs until it is started.
type Shard struct {
	Plane   *plane.Plane
	PKI     credentials.Dir
	Cluster etcdcluster.Cluster
	Members []member.Member

	t       testing.TB
	g       gomega.Gomega
	running []*embed.Etcd
}

// New lays out a shard on a loopback address.
func New(t testing.TB, ip string, replicas int, storage v1alpha1.StorageType) *Shard {
	t.Helper()
	s := &Shard{
		Plane: Plane(t, fmt.Sprintf(`etcd: {managed: {shards: [{name: s, replicas: %d, storage: {type: %s}, resources: [{resource: events}]}]}}`, replicas, storage)),
		PKI:   credentials.Dir(t.TempDir()), t: t, g: gomega.NewWithT(t), running: make([]*embed.Etcd, replicas),
	}
	_, err := credentials.Ensure(t.Context(), s.PKI, s.Plane, "https://unused", time.Now())
	s.g.Expect(err).NotTo(gomega.HaveOccurred())
	spec := s.Plane.Shards[1]
	files := s.PKI.Etcd(spec)
	s.Cluster.TLS, err = files.Root.ClientTLS()
	s.g.Expect(err).NotTo(gomega.HaveOccurred())
	addresses := s.freeAddresses(ip, 3*replicas)
	for i, name := range spec.MemberNames() {
		s.Cluster.Members = append(s.Cluster.Members, etcdcluster.Member{Name: name, ClientURL: "https://" + addresses[3*i], PeerURL: "https://" + addresses[3*i+1]})
	}
	for i, name := range spec.MemberNames() {
		s.Members = append(s.Members, member.Member{
			Name: name, Shard: spec.Name, Peers: s.Cluster.Members, Volume: t.TempDir(), ListenIP: ip, MetricsURL: "http://" + addresses[3*i+2],
			QuotaBytes: spec.QuotaBytes, NoFsync: true, Server: files.Server, Peer: files.Peer, Client: files.Root,
			TLSMinVersion: s.Plane.TLS.EtcdMinVersion(), Ciphers: s.Plane.TLS.Ciphers,
		})
	}
	t.Cleanup(func() {
		for i := range s.running {
			s.Stop(i)
		}
	})
	return s
}

// Formed returns a running shard whose record says so.
func Formed(t testing.TB, replicas int, storage v1alpha1.StorageType) *Shard {
	t.Helper()
	s := New(t, "127.0.0.1", replicas, storage)
	for i := range replicas {
		s.Start(i)
	}
	s.AwaitAllHealthy()
	s.Record().Phase = record.Formed
	return s
}

// handedOut keeps parallel tests from being given a port that another has yet to bind.
var handedOut sync.Map

func (s *Shard) freeAddresses(ip string, n int) (addresses []string) {
	for len(addresses) < n {
		l, err := new(net.ListenConfig).Listen(s.t.Context(), "tcp", net.JoinHostPort(ip, "0"))
		s.g.Expect(err).NotTo(gomega.HaveOccurred())
		s.g.Expect(l.Close()).To(gomega.Succeed())
		if _, taken := handedOut.LoadOrStore(l.Addr().String(), true); !taken {
			addresses = append(addresses, l.Addr().String())
		}
	}
	return addresses
}

// Record is the shard's part of the record, which members read live.
func (s *Shard) Record() *record.Shard { return s.Plane.Record.Shard("s") }

func (s *Shard) configFile(i int) string { return filepath.Join(s.Members[i].Volume, "config.yaml") }

// Prepare makes one attempt at readying a member.
func (s *Shard) Prepare(i int) (member.Start, error) {
	return s.Members[i].Prepare(s.t.Context(), s.configFile(i), func(context.Context) (*record.Record, error) { return s.Plane.Record, nil })
}

// Start readies and starts a member, and says how it came to its place.
func (s *Shard) Start(i int) (start member.Start) {
	s.t.Helper()
	s.g.Eventually(func() (err error) { start, err = s.Prepare(i); return err }, Patience, 200*time.Millisecond).Should(gomega.Succeed())
	config, err := embed.ConfigFromFile(s.configFile(i))
	s.g.Expect(err).NotTo(gomega.HaveOccurred())
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	s.running[i], err = embed.StartEtcd(config)
	s.g.Expect(err).NotTo(gomega.HaveOccurred())
	return start
}

// Stop ends a member, if it runs.
func (s *Shard) Stop(i int) {
	if e := s.running[i]; e != nil {
		e.Server.HardStop() // Close alone would hand leadership over, and wait for that
		e.Close()
		s.running[i] = nil
	}
}

// Wipe stops a member and empties its data directory.
func (s *Shard) Wipe(i int) {
	s.Stop(i)
	s.g.Expect(os.RemoveAll(s.Members[i].DataDir())).To(gomega.Succeed())
}

// Await returns the first state that satisfies ok.
func (s *Shard) Await(ok func(etcdcluster.State) bool) (state etcdcluster.State) {
	s.t.Helper()
	s.g.Eventually(func() bool {
		state = s.Cluster.Observe(s.t.Context())
		return ok(state)
	}, Patience, 100*time.Millisecond).Should(gomega.BeTrue(), func() string { return state.Problems() })
	return state
}

// AwaitAllHealthy returns the state once every member is a healthy voter.
func (s *Shard) AwaitAllHealthy() etcdcluster.State {
	s.t.Helper()
	return s.Await(etcdcluster.State.AllHealthy)
}

// KV runs use against one member.
func (s *Shard) KV(i int, use func(pb.KVClient) error) error {
	return s.Cluster.Call(s.Cluster.Members[i], func(conn *grpc.ClientConn) error { return use(pb.NewKVClient(conn)) })
}

// Fragment leaves that many MiB of free pages in every member's file.
func (s *Shard) Fragment(mebibytes int) {
	s.t.Helper()
	ctx := s.t.Context()
	s.g.Expect(s.KV(0, func(kv pb.KVClient) error {
		for range mebibytes {
			if _, err := kv.Put(ctx, &pb.PutRequest{Key: []byte("junk"), Value: make([]byte, 1<<20)}); err != nil {
				return err
			}
		}
		last, err := kv.Put(ctx, &pb.PutRequest{Key: []byte("junk")})
		if err == nil {
			_, err = kv.Compact(ctx, &pb.CompactionRequest{Revision: last.Header.Revision, Physical: true})
		}
		return err
	})).To(gomega.Succeed())
	s.Await(func(state etcdcluster.State) bool {
		// Freed pages are counted only once a later transaction has committed.
		_ = s.KV(0, func(kv pb.KVClient) error { _, err := kv.Put(ctx, &pb.PutRequest{Key: []byte("junk")}); return err })
		for _, m := range state {
			if m.DBSize-m.DBSizeInUse < int64(mebibytes)<<20 {
				return false
			}
		}
		return true
	})
}
