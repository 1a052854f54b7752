package etcd

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	grpccredentials "google.golang.org/grpc/credentials"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
	"github.com/shardplane/shardplane/support/shard"
)

// fenced is a shard that is both a move's source and the keeper of its ballot.
type fenced struct {
	*WithT
	ctx       context.Context
	shard     *testshard.Shard
	fence     fence.Fence
	ballot    fence.Ballot
	apiServer pb.KVClient
}

func newFenced(t *testing.T) fenced {
	f := fenced{WithT: NewWithT(t), ctx: t.Context(), shard: testshard.Formed(t, 3, v1alpha1.PersistentVolume)}
	root, asAPIServer := connect(t, f.shard.Cluster), f.shard.Cluster
	var err error
	asAPIServer.TLS, err = f.shard.PKI.APIServer(f.shard.Plane).Etcd.ClientTLS()
	f.Expect(err).NotTo(HaveOccurred())
	f.fence, f.ballot, f.apiServer = fence.Fence{Conn: root, Layout: 2}, fence.Ballot{Conn: root, Layout: 2}, pb.NewKVClient(connect(t, asAPIServer))
	secrets, _ := shard.LookupKind(v1alpha1.ShardResource{Resource: "secrets"})
	f.Expect(f.fence.Prepare(f.ctx, 1, keyspace.Union(keyspace.Of(secrets, "/registry")...))).To(Succeed())
	return f
}

func (f fenced) put(key string) error {
	_, err := f.apiServer.Put(f.ctx, &pb.PutRequest{Key: []byte(key)})
	return rpctypes.Error(err)
}

func (f fenced) ticket() fence.Ticket {
	term, err := f.ballot.Claim(f.ctx)
	f.Expect(err).NotTo(HaveOccurred())
	ticket, err := term.Open(f.ctx)
	f.Expect(err).NotTo(HaveOccurred())
	return ticket
}

func (f fenced) raise() (intact func(context.Context) error) {
	intact, err := f.fence.Raise(f.ctx)
	f.Expect(err).NotTo(HaveOccurred())
	return intact
}

const aSecret = "/registry/secrets/default/a"

var commit = fence.Verdict{Committed: true}

func TestAFenceStopsOneKindUntilItIsRemoved(t *testing.T) {
	f := newFenced(t)
	f.Expect(f.put(aSecret)).To(Succeed(), "it is only prepared")
	ticket := f.ticket()
	f.raise()
	f.Expect(ticket.Commit(f.ctx, commit)).To(Succeed())

	f.Expect(f.put(aSecret)).To(MatchError(rpctypes.ErrPermissionDenied))
	for _, key := range []string{aSecret, "/registry/secrets"} {
		f.Expect(f.apiServer.Range(f.ctx, &pb.RangeRequest{Key: []byte(key)})).Error().To(MatchError(rpctypes.ErrGRPCPermissionDenied))
	}
	for _, key := range []string{"/registry/secrets.example.com/things/a", "/registry/pods/default/a", "compact_rev_key"} {
		f.Expect(f.put(key)).To(Succeed())
	}
	f.Expect(f.ballot.GiveUp(f.ctx, "too late")).To(Succeed())
	f.Expect(f.fence.Lift(f.ctx, f.ballot)).To(BeFalse(), "after the commit, only forward")
	f.Expect(fence.Fence{Conn: f.fence.Conn, Layout: 1}.Remove(f.ctx)).To(Succeed())
	f.Expect(f.put(aSecret)).NotTo(Succeed(), "an earlier move's clean-up is not this one's")

	f.Expect(f.fence.Remove(f.ctx)).To(Succeed())
	_, err := f.fence.Raise(f.ctx)
	f.Expect(err).To(MatchError(rpctypes.ErrRootUserNotExist), "a mover that wakes late")
	f.Expect(f.put(aSecret)).To(Succeed())
}

func TestAFenceFallsByItselfAndNoCommitFollows(t *testing.T) {
	f := newFenced(t)
	go fence.Watchdog{
		Own:     func() (*grpc.ClientConn, error) { return f.shard.Cluster.Connect(f.shard.Cluster.Members[1]) },
		Default: func(int) (etcdcluster.Cluster, error) { return f.shard.Cluster, nil },
		Log:     slog.New(slog.DiscardHandler),
	}.Run(f.ctx)
	began, ticket := time.Now(), f.ticket()
	intact := f.raise()
	f.Eventually(f.put, testshard.Patience, 50*time.Millisecond).WithArguments(aSecret).Should(Succeed())
	f.Expect(time.Since(began)).To(BeNumerically(">=", fence.Deadline))
	f.Expect(ticket.Commit(f.ctx, commit)).To(MatchError(fence.ErrOvertaken))

	f.raise() // as a mover does that froze just before
	f.Expect(intact(f.ctx)).NotTo(Succeed())
	f.Eventually(f.put, testshard.Patience, 50*time.Millisecond).WithArguments(aSecret).Should(Succeed())
}

func TestOnlyTheLatestMoverCommits(t *testing.T) {
	f := newFenced(t)
	stalled := f.ticket()
	f.raise()
	latest := f.ticket()
	f.Expect(stalled.Commit(f.ctx, commit)).To(MatchError(fence.ErrOvertaken))
	f.Expect(f.fence.Raise(f.ctx)).Error().To(MatchError(ContainSubstring("an earlier fence still stands")))

	f.Expect(f.ballot.GiveUp(f.ctx, "it rained")).To(Succeed())
	f.Expect(latest.Commit(f.ctx, commit)).To(MatchError(fence.ErrOvertaken))
	_, err := f.ballot.Claim(f.ctx)
	f.Expect(err).To(MatchError(fence.ErrOvertaken))
	f.Expect(f.ballot.Read(f.ctx)).To(HaveField("Verdict", Equal(&fence.Verdict{Reason: "it rained"})))
	f.Expect(f.fence.Lift(f.ctx, f.ballot)).To(BeTrue())
	f.Expect(f.put(aSecret)).To(Succeed())
}

// stalling runs something between a look at the ballot and what follows from it.
func stalling(t *testing.T, cluster etcdcluster.Cluster, meanwhile func()) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+strings.TrimPrefix(cluster.Members[0].ClientURL, "https://"), grpc.WithTransportCredentials(grpccredentials.NewTLS(cluster.TLS)),
		grpc.WithUnaryInterceptor(func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, call grpc.UnaryInvoker, options ...grpc.CallOption) error {
			defer meanwhile()
			return call(ctx, method, request, reply, conn, options...)
		}))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestAWatchdogThatStallsCannotLiftALaterFence(t *testing.T) {
	f := newFenced(t)
	f.raise()
	slow := fence.Ballot{Layout: 2, Conn: stalling(t, f.shard.Cluster, func() {
		f.Expect(f.fence.Lift(f.ctx, f.ballot)).To(BeTrue())
		ticket := f.ticket()
		f.raise()
		f.Expect(ticket.Commit(f.ctx, commit)).To(Succeed())
	})}
	f.Expect(f.fence.Lift(f.ctx, slow)).Error().To(MatchError(rpctypes.ErrInvalidAuthToken))
	f.Expect(f.put(aSecret)).To(MatchError(rpctypes.ErrPermissionDenied))
}
