package load

import (
	"fmt"
	"net"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/stats"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func plain(name, url string) Source {
	return Source{Name: name, Cluster: etcdcluster.Cluster{Members: []etcdcluster.Member{{Name: name + "-0", ClientURL: url}}}}
}

func TestEveryWriteOfTheWindowIsCountedOnce(t *testing.T) {
	t.Parallel()
	g, ctx, url := NewWithT(t), t.Context(), testenv.Etcd(t)
	etcd, err := clientv3.NewFromURL(url)
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = etcd.Close() })
	put := func(key string, size int) {
		g.Expect(etcd.Put(ctx, key, string(make([]byte, size)))).Error().NotTo(HaveOccurred())
	}
	put("/registry/secrets/ns/before", 73)

	meter, target := Meter{Window: 3 * time.Second, CensusEvery: time.Hour}, Target{Prefix: "/registry/", Sources: []Source{plain("default", url)}}
	done := make(chan *Sample)
	go func() { done <- meter.Measure(ctx, target) }()
	time.Sleep(time.Second) // for the watch and the census
	for i := range 10 {
		put(fmt.Sprint("/registry/pods/ns/", i), 1<<20)
		put("/registry/masterleases/10.0.0.1", 1)
		put("shardplane/move", 1)
	}
	g.Expect(etcd.Delete(ctx, "/registry/pods/", clientv3.WithPrefix())).Error().NotTo(HaveOccurred())
	put("/registry/secrets/ns/during", 73)
	sample := <-done

	g.Expect(sample.Shards).To(ConsistOf(And(HaveField("Problem", ""), HaveField("Lagged", false), HaveField("DBSize", Not(BeZero())))))
	g.Expect(sample.Kinds).To(HaveLen(2))
	secrets, pods := sample.Kinds[0], sample.Kinds[1]
	g.Expect(secrets.Writes).To(BeNumerically("~", 1.0/3, 0.05))
	g.Expect(pods.Writes / secrets.Writes).To(BeNumerically("~", 20, 1e-6))
	g.Expect(pods.WrittenBytes / secrets.Writes).To(BeNumerically("~", 10<<20+20*len("/registry/pods/ns/0"), 1e-3))

	meter.Window = 100 * time.Millisecond
	g.Expect(meter.Measure(ctx, target).Kinds).To(ConsistOf(Kind{Name: "secrets", Shard: "default", Class: stats.Routable, Routable: true, Objects: 1, Bytes: 100}),
		"the census is not taken again before it is due")
}

func TestAFrozenShardAndOneWithoutQuorumHideNoOther(t *testing.T) {
	t.Parallel()
	g, s := NewWithT(t), testshard.Formed(t, 3, v1alpha1.PersistentVolume)
	meter := Meter{Window: 100 * time.Millisecond}
	three := Source{Name: "three", Cluster: s.Cluster}
	read := meter.Measure(t.Context(), Target{Prefix: "/registry/", Sources: []Source{three}}).Shards[0].Member
	g.Expect(s.AwaitAllHealthy().Member(read)).To(And(HaveField("Healthy", true), HaveField("Leader", false)))

	frozen, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = frozen.Close() })
	s.Stop(0)
	s.Stop(1)
	sample := meter.Measure(t.Context(), Target{Prefix: "/registry/", Sources: []Source{
		plain("frozen", "http://"+frozen.Addr().String()), three, plain("sound", testenv.Etcd(t)),
	}})
	g.Expect(sample.Err()).To(Succeed())
	g.Expect(sample.Text()).To(And(
		ContainSubstring("Shard frozen was not measured: frozen-0: it does not answer"),
		MatchRegexp(`Shard three was not measured: .*connection refused; etcd-s-2: `),
		MatchRegexp(`\nthree +- +- .*\nsound +0 +0 B +0.0 +\d+ KiB +2.0 GiB\n`),
	))
}

func TestEndlessFoldersTakeBoundedMemory(t *testing.T) {
	w := writes{kinds: map[stats.Kind]tally{}}
	for i := range 2 * stats.MaxKinds {
		w.add("/registry/", &mvccpb.KeyValue{Key: fmt.Appendf(nil, "/registry/%d/a", i)})
	}
	w.add("/registry/", &mvccpb.KeyValue{Key: []byte("/registry/pods/ns/a")})
	NewWithT(t).Expect(w.kinds).To(And(HaveLen(stats.MaxKinds+2), HaveKey(stats.Kind{Name: "pods", Class: stats.Routable})))
}
