//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/manifest"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// hosted is a plane under test, in a namespace of its own that enforces the restricted Pod Security level.
type hosted struct {
	ctx context.Context
	// hcp is the plane as the test wrote it.
	hcp *v1alpha1.HostedControlPlane
	ns  string
	// t is the test or the step that is running.
	t *testing.T
}

func newHosted(t *testing.T, file string) *hosted {
	t.Helper()
	g := NewWithT(t)
	read, err := manifest.ReadFile(file, nil)
	g.Expect(err).NotTo(HaveOccurred())
	p := &hosted{ctx: t.Context(), hcp: read.Plane, ns: newNamespace(t), t: t}
	p.hcp.Namespace = p.ns
	return p
}

func newNamespace(t *testing.T) string {
	t.Helper()
	ns := restrictedNamespace("")
	NewWithT(t).Expect(kube.Create(t.Context(), ns)).To(Succeed())
	t.Cleanup(func() { NewWithT(t).Expect(client.IgnoreNotFound(kube.Delete(context.Background(), ns))).To(Succeed()) })
	// This is for what no step has covered.
	t.Cleanup(func() { containers.check(t) })
	return ns.Name
}

// restrictedNamespace gets a new name unless it is given one.
func restrictedNamespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name, GenerateName: "e2e-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}
}

func (p *hosted) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: p.ns, Name: name}
}

func (p *hosted) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: p.ns, Name: name}
}

func (p *hosted) current(g Gomega) *v1alpha1.HostedControlPlane {
	var hcp v1alpha1.HostedControlPlane
	g.Expect(kube.Get(p.ctx, p.key(p.hcp.Name), &hcp)).To(Succeed())
	return &hcp
}

func (p *hosted) edit(g Gomega, change func(*v1alpha1.HostedControlPlaneSpec)) {
	g.Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		hcp := p.current(g)
		change(&hcp.Spec)
		return kube.Update(p.ctx, hcp)
	})).To(Succeed())
}

// condition returns "Status Reason: message", once the operator has seen the present spec.
func (p *hosted) condition(kind string) func(Gomega) string {
	return func(g Gomega) string {
		hcp := p.current(g)
		c := meta.FindStatusCondition(hcp.Status.Conditions, kind)
		g.Expect(c).To(HaveField("ObservedGeneration", hcp.Generation))
		return fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
	}
}

func (p *hosted) awaitSettled(g *WithT) {
	g.Eventually(func(g Gomega) {
		g.Expect(p.condition(v1alpha1.ConditionAvailable)(g)).To(HavePrefix("True"))
		g.Expect(p.condition(v1alpha1.ConditionEtcdAvailable)(g)).To(HavePrefix("True"))
		g.Expect(p.condition(v1alpha1.ConditionProgressing)(g)).To(HavePrefix("False"))
		g.Expect(p.condition(v1alpha1.ConditionDegraded)(g)).To(HavePrefix("False"))
	}).MustPassRepeatedly(3).Should(Succeed())
}

func (p *hosted) pod(g Gomega, name string) *corev1.Pod {
	var pod corev1.Pod
	g.Expect(kube.Get(p.ctx, p.key(name), &pod)).To(Succeed())
	return &pod
}

func (p *hosted) pods(g Gomega, app string) []corev1.Pod {
	var list corev1.PodList
	g.Expect(kube.List(p.ctx, &list, client.InNamespace(p.ns), client.MatchingLabels{"app": app})).To(Succeed())
	return list.Items
}

func isReady(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// replacePod deletes a pod and waits until its successor is ready.
func (p *hosted) replacePod(g *WithT, name string) {
	old := p.pod(g, name)
	g.Expect(kube.Delete(p.ctx, old)).To(Succeed())
	g.Eventually(func(g Gomega) {
		pod := p.pod(g, name)
		g.Expect(pod.UID).NotTo(Equal(old.UID))
		g.Expect(isReady(*pod)).To(BeTrue(), "%s is not ready", name)
	}).Should(Succeed())
}

// shard is a shard as the test wrote it, but with the generation, members, storage and quota that it has now.
func (p *hosted) shard(name string) shard.Shard {
	s, shards := shard.Shard{Name: name}, shard.FromSpec(&p.hcp.Spec)
	if i := slices.IndexFunc(shards, func(s shard.Shard) bool { return s.Name == name }); i >= 0 {
		s = shards[i]
	}
	if rec, err := p.store().LoadRecord(p.ctx); err == nil && rec != nil && rec.Shard(name) != nil && s.Managed() {
		s = rec.Shard(name).Actual(record.Desired{Shard: s})
	}
	return s
}

func (p *hosted) store() kubestore.Store {
	return kubestore.Store{Namespace: p.ns, Client: kube, Live: kube}
}

func (p *hosted) etcd(g Gomega, name string) etcdcluster.Cluster {
	s := p.shard(name)
	tls, err := credentials.RootTLS(p.ctx, p.store(), s)
	g.Expect(err).NotTo(HaveOccurred())
	return etcdcluster.Cluster{Members: plane.PodMembers(s, p.ns), TLS: tls, Dial: dial.Members(p.ns)}
}

// countKeys counts the keys under a prefix in one member's own copy.
func countKeys(ctx context.Context, c etcdcluster.Cluster, member int, prefix string) (count int64, err error) {
	err = c.Call(c.Members[member], func(conn *grpc.ClientConn) error {
		resp, err := pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{
			Key: []byte(prefix), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(prefix)), CountOnly: true, Serializable: true,
		})
		count = resp.GetCount()
		return err
	})
	return count, err
}

func (p *hosted) events(g Gomega, reason string) (messages []string) {
	var list corev1.EventList
	g.Expect(kube.List(p.ctx, &list, client.InNamespace(p.ns), client.MatchingFields{"reason": reason})).To(Succeed())
	for _, e := range list.Items {
		messages = append(messages, e.Message)
	}
	return messages
}

// dump logs what a person would look at first.
func (p *hosted) dump(t *testing.T) {
	t.Helper()
	var hcp v1alpha1.HostedControlPlane
	if err := kube.Get(p.ctx, p.key(p.hcp.Name), &hcp); err == nil {
		status, _ := yaml.Marshal(hcp.Status)
		t.Logf("status:\n%s", status)
	}
	for _, ns := range []string{p.ns, operatorNamespace} {
		var pods corev1.PodList
		_ = kube.List(p.ctx, &pods, client.InNamespace(ns))
		for _, pod := range pods.Items {
			t.Logf("pod %s on %s: %s, ready %t", pod.Name, pod.Spec.NodeName, pod.Status.Phase, isReady(pod))
			if isReady(pod) && ns == p.ns && pod.Labels["app"] != moverName {
				continue
			}
			for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
				text, _ := kubernetes.NewForConfigOrDie(config).CoreV1().Pods(ns).
					GetLogs(pod.Name, &corev1.PodLogOptions{Container: c.Name, TailLines: new(int64(15))}).DoRaw(p.ctx)
				t.Logf("%s/%s:\n%s", pod.Name, c.Name, text)
			}
		}
	}
}
