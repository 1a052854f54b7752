package guest

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/support/shard"
)

var eventsSeats = regexp.MustCompile(`apiserver_flowcontrol_nominal_limit_seats\{priority_level="shardplane-events"\} \d+`)

func TestFlowControl(t *testing.T) {
	admin := testenv.APIServer(t, testenv.Options{})
	admin.QPS = -1
	api := kubernetes.NewForConfigOrDie(admin)
	shards := []shard.Shard{
		{Name: shard.Default},
		{Name: "hot", Resources: []v1alpha1.ShardResource{events, leases}},
		{Name: "pods", Resources: []v1alpha1.ShardResource{{Resource: "pods"}}},
	}
	isolate := func(g Gomega, shards ...shard.Shard) {
		g.Expect(IsolateShards(t.Context(), api.FlowcontrolV1(), shards)).To(Succeed())
	}

	t.Run("gives each shard's clients their own seats, in Kubernetes' order", func(t *testing.T) {
		g := NewWithT(t)
		isolate(g, shards...)
		node := rest.ImpersonationConfig{UserName: "system:node:a", Groups: []string{"system:nodes"}}
		scheduler := rest.ImpersonationConfig{UserName: "system:kube-scheduler"}
		controller := rest.ImpersonationConfig{UserName: "system:serviceaccount:kube-system:job-controller"}
		workload := rest.ImpersonationConfig{UserName: "system:serviceaccount:shop:cart"}
		const lease, core = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases", "/api/v1/namespaces/shop/"
		for _, c := range []struct {
			who         rest.ImpersonationConfig
			path, level string
		}{
			{scheduler, lease + "/a", "shardplane-hot.leader-election"},
			{controller, lease, "shardplane-hot.controllers"},
			{node, lease + "/a", "shardplane-hot.nodes"},
			{workload, lease + "/a", "shardplane-hot.workloads"},
			{node, core + "pods/a/status", "shardplane-pods.nodes"},
			{workload, core + "pods", "shardplane-pods.workloads"},
			{node, core + "events", EventsLevel},
			{workload, "/apis/events.k8s.io/v1/events", EventsLevel},
			{node, "/api/v1/nodes/a", "node-high"},
			{workload, core + "secrets", "workload-low"},
		} {
			g.Eventually(levelOf, time.Minute).WithArguments(t.Context(), admin, c.who, c.path).Should(Equal(c.level), "%s %s", c.who.UserName, c.path)
		}
	})

	t.Run("gives Events the same seats whatever other shards there are", func(t *testing.T) {
		inMemory := shard.Shard{Name: "events", Resources: []v1alpha1.ShardResource{events}, Storage: shard.Storage{Type: v1alpha1.EmptyDir}}
		for _, c := range []struct {
			shards []shard.Shard
			seats  int
		}{{[]shard.Shard{inMemory}, 5}, {shards, 9}, {[]shard.Shard{inMemory, shards[2]}, 5}} {
			g := NewWithT(t)
			isolate(g, c.shards...)
			g.Eventually(func() (string, error) {
				metrics, err := api.RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
				return eventsSeats.FindString(string(metrics)), err
			}, time.Minute).Should(HaveSuffix(fmt.Sprint(" ", c.seats)))
		}
	})

	t.Run("writes nothing twice", func(t *testing.T) {
		counting, writes := rest.CopyConfig(admin), 0
		counting.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(req *http.Request) (*http.Response, error) {
				if req.Method != http.MethodGet {
					writes++
				}
				return next.RoundTrip(req)
			})
		})
		g := NewWithT(t)
		isolate(g, shards...)
		g.Expect(IsolateShards(t.Context(), kubernetes.NewForConfigOrDie(counting).FlowcontrolV1(), shards)).To(Succeed())
		g.Expect(writes).To(BeZero())
	})

	t.Run("takes back only its own when kinds return", func(t *testing.T) {
		g, levels := NewWithT(t), api.FlowcontrolV1().PriorityLevelConfigurations()
		g.Expect(levels.Create(t.Context(), leaderElection.level(metav1.ObjectMeta{Name: "shardplane-mine"}), metav1.CreateOptions{})).Error().To(Succeed())
		isolate(g, shards[0], shards[2])
		pods := []string{"shardplane-pods.controllers", "shardplane-pods.nodes", "shardplane-pods.workloads"}
		g.Expect(named(t.Context(), g, api)).To(ConsistOf(slices.Concat(pods, pods, []string{"shardplane-mine"})))
		isolate(g, shards[0])
		g.Expect(named(t.Context(), g, api)).To(ConsistOf("shardplane-mine"))
	})

	t.Run("covers every subresource that takes a seat", func(t *testing.T) {
		g, checked := NewWithT(t), 0
		_, lists, err := api.ServerGroupsAndResources()
		g.Expect(err).NotTo(HaveOccurred())
		longRunning := []string{"attach", "exec", "log", "portforward", "proxy"}
		for _, list := range lists {
			for _, served := range list.APIResources {
				resource, sub, _ := strings.Cut(served.Name, "/")
				kind := v1alpha1.ShardResource{APIGroup: schema.FromAPIVersionAndKind(list.GroupVersion, "").Group, Resource: resource}
				if _, routable := shard.LookupKind(kind); routable && sub != "" && !slices.Contains(longRunning, sub) {
					g.Expect(rulesBesideEvents(shard.Shard{Resources: []v1alpha1.ShardResource{kind}})[0].Resources).To(ContainElement(served.Name))
					checked++
				}
			}
		}
		g.Expect(checked).To(BeNumerically(">", 20))
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// levelOf names the priority level in which the apiserver puts a GET, allowed or not.
func levelOf(g Gomega, ctx context.Context, admin *rest.Config, who rest.ImpersonationConfig, path string) string { //nolint:revive // Eventually passes g first
	config := rest.CopyConfig(admin)
	config.Impersonate = who
	client, err := rest.HTTPClientFor(config)
	g.Expect(err).NotTo(HaveOccurred())
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, config.Host+path, http.NoBody)
	g.Expect(err).NotTo(HaveOccurred())
	resp, err := client.Do(req)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(resp.Body.Close()).To(Succeed())
	levels, err := kubernetes.NewForConfigOrDie(admin).FlowcontrolV1().PriorityLevelConfigurations().List(ctx, metav1.ListOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	for _, level := range levels.Items {
		if string(level.UID) == resp.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID) {
			return level.Name
		}
	}
	return ""
}

// named lists the levels and the schemas whose names look like ours.
func named(ctx context.Context, g Gomega, api kubernetes.Interface) (names []string) {
	levels, err := api.FlowcontrolV1().PriorityLevelConfigurations().List(ctx, metav1.ListOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	schemas, err := api.FlowcontrolV1().FlowSchemas().List(ctx, metav1.ListOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	for _, level := range levels.Items {
		names = append(names, level.Name)
	}
	for _, s := range schemas.Items {
		names = append(names, s.Name)
	}
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, levelPrefix) })
}
