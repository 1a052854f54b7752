package sidecar

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/kube/maintenance"
	"github.com/shardplane/shardplane/internal/kube/memberpod"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func TestSidecarsTakeTurnsAndIdleOnesWriteNothing(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	kube := kubernetes.NewForConfigOrDie(testenv.APIServer(t, testenv.Options{}))
	leases := kube.CoordinationV1().Leases("default")
	idle, err := leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "lock"}}, metav1.CreateOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	s := testshard.Formed(t, 3, v1alpha1.PersistentVolume)
	var room int64
	target := func(cluster etcdcluster.Cluster, thresholds defrag.Thresholds) defrag.Shard {
		free := func(context.Context, etcdcluster.Member) (int64, error) { return room, nil }
		return defrag.Shard{Cluster: cluster, Thresholds: thresholds, Room: free}
	}
	var sidecars []*defragmenter
	for _, m := range s.Members {
		sidecars = append(sidecars, &defragmenter{
			member:     m.Name,
			cluster:    func() (etcdcluster.Cluster, error) { return s.Cluster, nil },
			built:      func(context.Context) (*record.Shard, error) { return s.Record(), nil },
			thresholds: defrag.Thresholds{MinBytes: 8 << 20, MinFreePercent: 45},
			target:     target,
			lock:       maintenance.Lock{Leases: kube.CoordinationV1(), Namespace: "default", Name: "lock", Holder: m.Name},
			report:     newReporter(prometheus.NewRegistry(), kube.CoreV1(), &memberpod.Pod{Name: m.Name, Namespace: "default"}),
		})
	}
	checkAll := func() {
		errs := make([]error, len(sidecars))
		var all sync.WaitGroup
		for i, d := range sidecars {
			all.Go(func() { errs[i] = d.check(ctx) })
		}
		all.Wait()
		g.Expect(errs).To(HaveEach(Succeed()))
	}
	events := func(reason string) int {
		list, err := kube.CoreV1().Events("default").List(ctx, metav1.ListOptions{FieldSelector: "reason=" + reason})
		g.Expect(err).NotTo(HaveOccurred())
		return len(list.Items)
	}

	checkAll()
	s.Fragment(10)
	checkAll()
	checkAll()
	g.Expect(leases.Get(ctx, "lock", metav1.GetOptions{})).To(Equal(idle), "nothing was due, and then there was no room")
	g.Expect(events("DefragBlockedNoRoom")).To(Equal(3), "each warns once")
	g.Expect(testutil.ToFloat64(sidecars[0].report.blocked.WithLabelValues("NoRoom"))).To(Equal(1.0))

	room = 1 << 30
	checkAll()
	g.Expect(s.AwaitAllHealthy()).To(HaveEach(HaveField("DBSize", BeNumerically("<", 2<<20))))
	g.Expect(events("Defragmented")).To(Equal(3), "each member once, though three sidecars stood")
	g.Expect(leases.Get(ctx, "lock", metav1.GetOptions{})).To(HaveField("Spec.HolderIdentity", HaveValue(BeEmpty())))
}

func TestMemberWithoutQuorumIsLiveButNotReady(t *testing.T) {
	g, s := NewWithT(t), testshard.Formed(t, 3, v1alpha1.PersistentVolume)
	etcd := newRelay(s.Members[0].MetricsURL)
	get := func(handler http.Handler, path string) (int, io.Reader) {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, http.NoBody))
		return w.Code, w.Body
	}
	var drained bool
	probes := etcd.probes(s.Members[0].Volume, "uid", func(ctx context.Context) (etcdcluster.MemberState, error) {
		return observeOne(ctx, s.Cluster, s.Members[0].Name), nil
	}, func() bool { return drained })
	calm := func() ([]byte, error) {
		_, body := get(probes, "/calm?pod=uid")
		return io.ReadAll(body)
	}
	probe := func(path string) int {
		code, _ := get(probes, path)
		return code
	}
	g.Expect(probe("/readyz")).To(Equal(http.StatusOK))
	g.Expect(probe("/metrics")).To(Equal(http.StatusNotFound), "the open port gives no metrics")
	g.Expect(probe(defrag.DrainPath)).To(Equal(http.StatusNotFound), "and drains no member")
	drained = true
	g.Expect(probe("/readyz")).To(Equal(http.StatusServiceUnavailable))
	g.Expect(probe("/livez")).To(Equal(http.StatusOK))
	drained = false

	registry := prometheus.NewRegistry()
	newReporter(registry, nil, nil)
	_, body := get(etcd.metrics(registry), "/metrics")
	parser := expfmt.NewTextParser(model.UTF8Validation)
	g.Expect(parser.TextToMetricFamilies(body)).To(And(HaveKey("etcd_server_has_leader"), HaveKey("shardplane_defrag_members_total")))

	g.Expect(probe("/disk?pod=another")).To(Equal(http.StatusNotFound))
	_, body = get(probes, "/disk?pod=uid")
	g.Expect(io.ReadAll(body)).To(MatchRegexp(`^{"freeBytes":\d+,"revision":[1-9]\d{15}}`))

	g.Expect(calm()).To(MatchJSON("true"))
	g.Expect(s.Cluster.Call(s.Cluster.Members[1], func(conn *grpc.ClientConn) error {
		_, err := pb.NewMaintenanceClient(conn).Alarm(t.Context(), &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: 1, Alarm: pb.AlarmType_NOSPACE})
		return err
	})).To(Succeed())
	g.Eventually(calm, testshard.Patience).Should(MatchJSON("false"))
	g.Expect(probe("/readyz")).To(Equal(http.StatusOK), "so kubelet would not tell of the alarm")

	s.Stop(1)
	s.Stop(2)
	g.Eventually(probe, testshard.Patience).WithArguments("/readyz").Should(Equal(http.StatusServiceUnavailable))
	g.Expect(probe("/livez")).To(Equal(http.StatusOK))
	s.Stop(0)
	etcd.client.CloseIdleConnections() // they would end with a real process
	g.Expect(probe("/livez")).To(Equal(http.StatusServiceUnavailable))
}
