//go:build e2e

package e2e

import (
	"context"
	"encoding/base64"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/test/internal/prom"
)

// onlyInTrouble are the series that this plane lacks. TestSeriesOfAPlaneInTrouble finds them.
var onlyInTrouble = []string{"shardplane_backup_overdue", "shardplane_move_copied_keys", "shardplane_move_phase", "shardplane_shard_healing"}

// seriesName finds names in a query. Functions end in a parenthesis, and no label has these prefixes.
var seriesName = regexp.MustCompile(`\b(?:(?:shardplane|etcd|apiserver|scheduler|workqueue|process|controller_runtime|leader_election)_\w+|up)\b`)

// watched is a plane that a real Prometheus scrapes.
type watched struct {
	test  *testing.T
	fleet prom.Fleet
	api   promv1.API
	rules []monitoringv1.Rule
}

func TestMonitoring(t *testing.T) {
	g, w := NewWithT(t), &watched{test: t, fleet: prom.RenderFleet(t, operatorNamespace)}
	for _, crd := range prom.CRDs() {
		g.Expect(client.IgnoreAlreadyExists(kube.Create(t.Context(), crd))).To(Succeed())
		t.Cleanup(func() { g.Expect(kube.Delete(context.Background(), crd)).To(Succeed()) })
	}
	p := newHosted(t, "../../examples/sharded.yaml")
	p.hcp.Spec.Etcd.Router = v1alpha1.RouterAlways
	p.live(t, []step{
		{name: "turns Available", run: becomesAvailable},
		{name: "is scraped over TLS", run: w.isScraped},
		{name: "lets only the scrapers' namespaces in", run: scrapersAreLetIn},
		{name: "gives the scraper nothing but metrics", run: scraperReadsNoObject},
		{name: "has the series of every rule and panel", run: w.hasEverySeries},
		{name: "answers etcdctl", run: answersEtcdctl},
		{name: "gives a bundle with no key", run: bundleHasNoKey},
	})
}

func (w *watched) query(g Gomega, expr string) model.Vector {
	value, _, err := w.api.Query(w.test.Context(), expr, time.Now())
	g.Expect(err).NotTo(HaveOccurred(), expr)
	return value.(model.Vector)
}

func (w *watched) isScraped(g *WithT, p *hosted) {
	// The planes of earlier tests are down while their namespaces end, and the alerts would say so.
	g.Eventually(func() ([]v1alpha1.HostedControlPlane, error) {
		var planes v1alpha1.HostedControlPlaneList
		err := kube.List(p.ctx, &planes)
		return planes.Items, err
	}).ShouldNot(ContainElement(HaveField("ObjectMeta.Namespace", And(HavePrefix("e2e-"), Not(Equal(p.ns))))))
	var monitors monitoringv1.ServiceMonitorList
	var recording monitoringv1.PrometheusRule
	g.Expect(kube.List(p.ctx, &monitors, client.InNamespace(p.ns))).To(Succeed())
	g.Expect(kube.Get(p.ctx, p.key("recording-rules"), &recording)).To(Succeed())
	w.rules = append(prom.Rules(&recording), prom.Rules(w.fleet.Alerts)...)
	w.api = startPrometheus(w.test, append(monitors.Items, *w.fleet.Monitor), slices.Concat(recording.Spec.Groups, w.fleet.Alerts.Spec.Groups))
	g.Eventually(func() ([]promv1.ActiveTarget, error) {
		targets, err := w.api.Targets(p.ctx)
		return targets.Active, err
	}, time.Minute).Should(And(HaveLen(5+4+1), HaveEach(HaveField("Health", promv1.HealthGood))), "the members, the servers with the router, and the operator")
	g.Expect(w.query(g, `count by (shard) (etcd_server_has_leader{plane="demo"})`)).To(HaveLen(3))
	g.Expect(w.query(g, `{job=~".*etcd.*"} or {job=~"hosted-shard-.*", plane=""} or {job=~"hosted-shard-.*", shard=""}`)).To(BeEmpty())
	g.Expect(w.query(g, `count by (__name__) ({job=~"hosted-kube-.*", le!=""})`)).To(HaveExactElements(HaveField("Metric", HaveKeyWithValue(model.LabelName("__name__"), model.LabelValue("apiserver_request_duration_seconds_bucket")))))
	p.t.Logf("series by job:\n%s", w.query(g, `sum by (job) (scrape_samples_post_metric_relabeling)`))
}

func (w *watched) hasEverySeries(g *WithT, p *hosted) {
	expectSeries := func(expr string) {
		names := seriesName.FindAllString(expr, -1)
		g.Expect(names).NotTo(BeEmpty(), expr)
		for _, name := range names {
			if !slices.Contains(onlyInTrouble, name) {
				g.Eventually(w.query).WithArguments(name).ShouldNot(BeEmpty(), name)
			}
		}
	}
	for _, rule := range w.rules {
		expectSeries(rule.Expr.String())
		if rule.Record != "" {
			g.Eventually(w.query).WithArguments(rule.Expr.String()).ShouldNot(BeEmpty(), rule.Record)
		} else {
			g.Expect(w.query(g, rule.Expr.String())).To(BeEmpty(), "%s holds for a healthy plane", rule.Alert)
		}
	}
	for _, q := range w.fleet.Queries(p.t, p.ns) {
		if expectSeries(q.Expr); q.Title == "Planes that need a look" {
			w.query(g, q.Expr)
		} else {
			g.Eventually(w.query).WithArguments(q.Expr).ShouldNot(BeEmpty(), q.Title)
		}
	}
}

func scrapersAreLetIn(g *WithT, p *hosted) {
	scrapers := &hosted{ctx: p.ctx, ns: newNamespace(p.t)}
	pod := restrictedPod(scrapers.ns, "prometheus", corev1.Container{Image: busybox, Command: []string{"sleep", "inf"}})
	g.Expect(kube.Create(p.ctx, pod)).To(Succeed())
	reached := func() (string, error) {
		return p.runIn(client.ObjectKeyFromObject(pod), "main", "sh", "-c", `for to in etcd-client:2381 etcd-client:2379 kube-controller-manager:10257 kube-scheduler:10259; do
			if nc -w 2 "${to%:*}.$0.svc" "${to#*:}" -e true 2>/dev/null; then printf '%s ' "${to#*:}"; fi; done`, p.ns)
	}
	g.Eventually(reached).Should(BeEmpty())
	labelled := restrictedNamespace(scrapers.ns)
	labelled.Labels["shardplane.io/scraper"] = "true"
	g.Expect(kube.Patch(p.ctx, labelled, client.Merge)).To(Succeed())
	g.Eventually(reached).Should(Equal("2381 10257 10259 "))
}

func scraperReadsNoObject(g *WithT, p *hosted) {
	scraper := p.identity(g, "kube-metrics-client-tls", "tls", "kube-trust", "ca.crt")
	scraper.ServerName = "kube-apiserver"
	g.Expect(p.fetch(scraper, "https://"+p.pods(g, "kube-apiserver")[0].Name+":6443/api/v1/secrets")).To(ContainSubstring(`User \"shardplane:scraper\" cannot list`))
}

func answersEtcdctl(g *WithT, p *hosted) {
	etcdctl := func(args ...string) ([]byte, error) {
		return shardplane(p.ctx, append([]string{"etcdctl", p.hcp.Name, "-n", p.ns, "--shard", "leases"}, args...)...)
	}
	g.Expect(etcdctl("--", "endpoint", "status")).To(MatchRegexp(`^(https://etcd-leases-\d\..*\n){3}$`))
	g.Expect(etcdctl("--member", "etcd-leases-1", "--", "get", "/registry/leases/kube-system/kube-scheduler", "--keys-only")).To(ContainSubstring("kube-scheduler"))
}

func bundleHasNoKey(g *WithT, p *hosted) {
	path := filepath.Join(p.t.TempDir(), "bundle.tar.gz")
	g.Expect(shardplane(p.ctx, "diagnose", p.hcp.Name, "-n", p.ns, "--to", path)).To(BeEquivalentTo(path + "\n"))
	g.Expect(execute(p.ctx, g, "tar", "-tzf", path)).To(And(
		ContainSubstring("/logs/etcd-leases-2/etcd-defrag.log"), ContainSubstring("/logs/control-plane-operator/"), Not(ContainSubstring("missing.txt"))))
	text := execute(p.ctx, g, "tar", "-xzOf", path)
	g.Expect(text).To(And(ContainSubstring("reason=ShardFormed"), ContainSubstring("name: data-etcd-0")))
	var secrets corev1.SecretList
	g.Expect(kube.List(p.ctx, &secrets, client.InNamespace(p.ns))).To(Succeed())
	g.Expect(secrets.Items).NotTo(BeEmpty())
	for _, secret := range secrets.Items {
		for key, value := range secret.Data {
			if strings.HasSuffix(key, ".key") {
				g.Expect(strings.Contains(text, string(value[48:80])) || strings.Contains(text, base64.StdEncoding.EncodeToString(value[48:96]))).To(BeFalse(), "%s/%s", secret.Name, key)
			}
		}
	}
}
