package local_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
	"github.com/shardplane/shardplane/test/internal/seed"
	timed "github.com/shardplane/shardplane/test/internal/writers"
)

// inService returns the members that get new connections to a shard's shared port.
func (p *plane) inService(shard string) (names []string) {
	p.t.Helper()
	cluster, loaded := p.cluster(shard), p.layout()
	s, err := loaded.Shard(shard)
	p.Expect(err).NotTo(HaveOccurred())
	state, shared := cluster.Observe(p.ctx()), etcdcluster.Member{ClientURL: fmt.Sprint("https://127.0.0.1:", loaded.Ports[layout.SharedPort(s)])}
	// The kernel deals them at random, so this many miss one of three once in a billion tries.
	for range 55 {
		p.Expect(cluster.Call(shared, func(conn *grpc.ClientConn) error {
			status, err := pb.NewMaintenanceClient(conn).Status(p.ctx(), &pb.StatusRequest{})
			for _, m := range state {
				if m.ID == status.GetHeader().GetMemberId() && !slices.Contains(names, m.Name) {
					names = append(names, m.Name)
				}
			}
			return err
		})).To(Succeed())
	}
	return names
}

func TestALargeMemberIsOutOfServiceWhileItIsDefragmented(t *testing.T) {
	p := newPlane(t)
	p.edit("SingleReplica", "HighlyAvailable")
	p.wantShards()
	failpoints := p.withFailpoints()
	p.up()
	cluster, pids := p.cluster("default"), p.pids()
	ballast := seed.Keys{Count: 400, Size: 100_000}
	p.Expect(cluster.Call(cluster.Members[0], func(conn *grpc.ClientConn) error { return ballast.Write(p.ctx(), conn) })).To(Succeed())
	p.Eventually(func() etcdcluster.State { return cluster.Observe(p.ctx()) }).Should(HaveEach(HaveField("DBSizeInUse", BeNumerically(">", 36<<20))))
	all := []string{"etcd-0", "etcd-1", "etcd-2"}
	seeded := cluster.Observe(p.ctx())[0].Revision

	t.Log("no kind waits for the member, however long it takes")
	reached, defrag := p.arm("defragmenting", failpoints), p.command("defrag", "--shard", "default")
	p.Expect(defrag.Start()).To(Succeed())
	defer func() { _ = defrag.Process.Kill() }()
	p.Eventually(reached).Should(BeTrue())
	serving := p.inService("default")
	p.Expect(serving).To(HaveLen(2))
	// Or the apiserver's watch of this key would have the next member read all the ballast under a lock.
	p.Expect(cluster.Call(cluster.Members[0], func(conn *grpc.ClientConn) error {
		note, err := etcdcluster.Get(p.ctx(), conn, keyspace.CompactionKey)
		p.Expect(note).To(And(HaveField("ModRevision", BeNumerically(">", seeded)), HaveField("Value", BeEquivalentTo(keyspace.NeverCompacted))))
		return err
	})).To(Succeed())
	drained := pids[slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(serving, name) })[0]]
	p.freeze(drained)
	api := dynamic.NewForConfigOrDie(p.config())
	for i, kind := range timed.ManyKinds {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second) // below the 40 s in which a silent connection is dropped
		p.Expect(api.Resource(kind).Namespace(namespace).Create(ctx, timed.Empty(fmt.Sprint("kind-", i)), metav1.CreateOptions{})).Error().To(Succeed(), kind.Resource)
		cancel()
	}
	p.signal(drained, syscall.SIGCONT)

	t.Log("a command that dies leaves no member out")
	p.Expect(defrag.Process.Kill()).To(Succeed())
	p.Expect(defrag.Wait()).To(MatchError("signal: killed"))
	p.Expect(os.RemoveAll(filepath.Join(failpoints, "defragmenting"))).To(Succeed())
	p.Eventually(threads.Stopped).WithArguments(pids["supervisor"]).Should(Succeed())
	p.signal(pids["supervisor"], syscall.SIGCONT)
	p.Eventually(p.inService).WithArguments("default").Should(ConsistOf(all))

	t.Log("a whole run loses no write, and restarts nothing")
	p.Expect(timed.OfManyKinds(t.Context(), p.config(), func() error {
		p.Expect(p.run("defrag", "--shard", "default")).To(MatchRegexp(`^(etcd-\d went from [^;]+(; )?){3}$`))
		return nil
	})).Error().To(Succeed())
	p.Eventually(p.inService).WithArguments("default").Should(ConsistOf(all))
	p.Expect(p.pids()).To(Equal(pids))
}

func TestMembersThatKeepStoppingLetTheAPIServerCompact(t *testing.T) {
	p := newPlane(t)
	p.wantShards()
	p.up()
	etcd := p.etcd("default")
	rewrites := func() int64 {
		before, err := etcd.Get(p.ctx(), keyspace.CompactionKey)
		p.Expect(err).NotTo(HaveOccurred())
		for range 10 {
			p.Expect(etcdcluster.AdvanceCompactionWatch(p.ctx(), pb.NewKVClient(etcd.ActiveConnection()), 1<<30)).To(Succeed())
		}
		after, err := etcd.Get(p.ctx(), keyspace.CompactionKey)
		p.Expect(err).NotTo(HaveOccurred())
		return after.Kvs[0].Version - before.Kvs[0].Version
	}
	p.Expect(rewrites()).To(BeEquivalentTo(3))
	p.Expect(etcd.Put(p.ctx(), keyspace.CompactionKey, "1")).Error().To(Succeed(), "as a compaction does")
	p.Expect(rewrites()).To(BeEquivalentTo(3))
}
