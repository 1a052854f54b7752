//go:build e2e

package e2e

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
	"github.com/shardplane/shardplane/test/e2e/internal/history"
)

// underWrites runs disturb while each kind is being written, logs the figures, and has package
// history judge every shard. A shard that has three members at both ends must keep them throughout.
func (p *hosted) underWrites(g *WithT, disturb func(), kinds ...kind) {
	p.t.Helper()
	watching, stopWatching := context.WithCancel(p.ctx)
	defer stopWatching()
	shards := shard.FromSpec(&p.hcp.Spec)
	seen, losses := make([]history.Shard, len(shards)), make([]int32, len(shards))
	for i, s := range shards {
		seen[i], losses[i] = history.Shard{Name: s.Name, Before: p.shape(g, s)}, p.announcedLosses(g, s.Name)
	}
	witness := p.watchMembers(watching, g)

	all := p.write(g, disturb, kinds)

	for i, s := range shards {
		h := &seen[i]
		h.After = p.shape(g, s)
		h.Pods, h.Transfers = witness.testimony(g, s.Name)
		for _, w := range all {
			if w.home(shards) == s.Name {
				g.Eventually(func(g Gomega) { w.traffic.Stored = p.survivors(g, s, w) }).Should(Succeed())
				h.Traffic = append(h.Traffic, w.traffic)
			}
		}
		for began := time.Now(); h.OwesEvent() && time.Since(began) < 2*time.Minute; time.Sleep(time.Second) {
			h.LossAnnounced = p.announcedLosses(g, s.Name) > losses[i]
		}
	}
	var faults []string
	for _, h := range seen {
		for _, line := range h.Report() {
			p.t.Log(line)
		}
		faults = append(faults, h.Faults()...)
	}
	g.Expect(faults).To(BeEmpty(), witness.explanation)
}

// write returns writers that have been served both before and after disturb, and have ended.
func (p *hosted) write(g *WithT, disturb func(), kinds []kind) (all []*writers) {
	ctx, stop := context.WithCancel(p.ctx)
	defer func() {
		stop()
		for _, w := range all {
			w.running.Wait()
		}
	}()
	login, stem := p.followLogin(ctx, g), "w-"+rand.String(5)+"-"
	for _, k := range kinds {
		all = append(all, p.startWriters(ctx, k, stem, login))
	}
	awaitServed := func() time.Time {
		since := time.Now()
		for _, w := range all {
			g.Eventually(w.served).WithArguments(since).WithPolling(pace).Should(Succeed())
		}
		return time.Now()
	}
	start := awaitServed()
	disturb()
	end := awaitServed()
	for _, w := range all {
		w.update(func(t *history.Traffic) { t.Start, t.End = start, end })
	}
	return all
}

// home names the shard that keeps the kind.
func (k kind) home(shards []shard.Shard) string {
	for _, s := range shards {
		if slices.ContainsFunc(s.Resources, func(r v1alpha1.ShardResource) bool { return r.Resource == k.prefix }) {
			return s.Name
		}
	}
	return shard.Default
}

func (p *hosted) shape(g *WithT, s shard.Shard) (shape history.Shape) {
	if !s.Managed() {
		return shape
	}
	g.Eventually(func(g Gomega) {
		cluster := p.etcd(g, s.Name)
		healthy := cluster.Observe(p.ctx).Healthy()
		g.Expect(healthy).NotTo(BeEmpty(), "shard %s does not serve", s.Name)
		shape = history.Shape{Members: len(cluster.Members), InMemory: p.shard(s.Name).InMemory(), ClusterID: healthy[0].ClusterID}
		g.Expect(cluster.Call(healthy[0].Member, func(conn *grpc.ClientConn) error {
			status, err := pb.NewMaintenanceClient(conn).Status(p.ctx, &pb.StatusRequest{})
			shape.Term = status.GetRaftTerm()
			return err
		})).To(Succeed())
	}).Should(Succeed())
	return shape
}

// survivors are the names that the API lists and that every healthy member has too, as the API's
// cache could hide a loss.
func (p *hosted) survivors(g Gomega, s shard.Shard, w *writers) sets.Set[string] {
	ctx, cancel := context.WithTimeout(p.ctx, 30*time.Second)
	defer cancel()
	names, err := w.stored(ctx, p.api(g))
	g.Expect(err).NotTo(HaveOccurred())
	if !s.Managed() {
		return names
	}
	dir := path.Join("/", p.current(g).Spec.Etcd.KeyPrefix, w.prefix, guestNamespace) + "/"
	cluster := p.etcd(g, s.Name)
	healthy := cluster.Observe(ctx).Healthy()
	g.Expect(healthy).NotTo(BeEmpty(), "shard %s does not serve", s.Name)
	for _, m := range healthy {
		held := sets.New[string]()
		g.Expect(cluster.Call(m.Member, func(conn *grpc.ClientConn) error {
			resp, err := pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{
				Key: []byte(dir + w.stem), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(dir + w.stem)), KeysOnly: true,
			})
			for _, kv := range resp.GetKvs() {
				held.Insert(path.Base(string(kv.Key)))
			}
			return err
		})).To(Succeed())
		names = names.Intersection(held)
	}
	return names
}

// announcedLosses counts how often an Event has said that the shard started empty.
func (p *hosted) announcedLosses(g Gomega, name string) (count int32) {
	var list corev1.EventList
	g.Expect(kube.List(p.ctx, &list, client.InNamespace(p.ns), client.MatchingFields{"reason": "ShardStartedEmpty"})).To(Succeed())
	for _, e := range list.Items {
		if strings.HasPrefix(e.Message, "shard "+name+" ") || strings.HasPrefix(e.Message, "shard "+name+":") {
			if count += max(1, e.Count); e.Series != nil {
				count += e.Series.Count
			}
		}
	}
	return count
}
