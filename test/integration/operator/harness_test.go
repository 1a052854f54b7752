package operator

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/manifest"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

// running is one run of the operator, behind a proxy that notes its write requests.
type running struct {
	stop func()

	mu     sync.Mutex
	writes []string
}

func startOperator(t *testing.T, flags ...string) *running {
	t.Helper()
	g, o, dir := NewWithT(t), &running{}, t.TempDir()
	account := rest.CopyConfig(admin)
	account.Impersonate.UserName = "system:serviceaccount:shardplane-system:control-plane-operator"
	transport, err := rest.TransportFor(account)
	g.Expect(err).NotTo(HaveOccurred())
	target, err := url.Parse(admin.Host)
	g.Expect(err).NotTo(HaveOccurred())
	proxy := httptest.NewServer(&httputil.ReverseProxy{Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			if r.In.Method != http.MethodGet {
				o.mu.Lock()
				defer o.mu.Unlock()
				o.writes = append(o.writes, r.In.Method+" "+r.In.URL.Path)
			}
		}})
	kubeconfig := filepath.Join(dir, "kubeconfig")
	g.Expect(os.WriteFile(kubeconfig, fmt.Appendf(nil,
		"{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", proxy.URL), 0o600)).To(Succeed())

	var output bytes.Buffer
	cmd := exec.CommandContext(context.Background(), program, flags...)
	cmd.Env, cmd.Stderr = []string{"KUBECONFIG=" + kubeconfig}, &output
	g.Expect(cmd.Start()).To(Succeed())
	o.stop = sync.OnceFunc(func() {
		g.Expect(cmd.Process.Signal(syscall.SIGTERM)).To(Succeed())
		g.Expect(cmd.Wait()).To(Succeed(), output.String)
		proxy.Close()
		g.Expect(deaths.Judge(deaths.Panics("the operator", output.Bytes()))).To(Succeed())
		g.Expect(output.String()).NotTo(ContainSubstring("forbidden"), "the operator's role lacks something")
		if t.Failed() {
			t.Log(output.String())
		}
	})
	t.Cleanup(o.stop)
	return o
}

// writesTo returns the write requests so far in a namespace.
func (o *running) writesTo(namespace string) []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(o.writes), func(w string) bool { return !strings.Contains(w, "/namespaces/"+namespace+"/") })
}

// tenant is a namespace and a plane for it, which is not created yet.
type tenant struct {
	*WithT
	ctx context.Context
	ns  string
	hcp *v1alpha1.HostedControlPlane
}

func newTenant(t *testing.T, example string) *tenant {
	t.Helper()
	g := NewWithT(t)
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "tenant-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}}
	g.Expect(kube.Create(t.Context(), ns)).To(Succeed())
	file, err := manifest.ReadFile("../../../examples/"+example, nil)
	g.Expect(err).NotTo(HaveOccurred())
	file.Plane.Namespace = ns.Name
	return &tenant{WithT: g, ctx: t.Context(), ns: ns.Name, hcp: file.Plane}
}

func (n *tenant) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: n.ns, Name: name}
}

// get fills in an object that has its name.
func (n *tenant) get(object client.Object) error {
	return kube.Get(n.ctx, client.ObjectKeyFromObject(object), object)
}

func (n *tenant) create() { n.Expect(kube.Create(n.ctx, n.hcp.DeepCopy())).To(Succeed()) }

// founded creates the plane and waits until the operator has done all that it can without pods.
func (n *tenant) founded() {
	n.create()
	n.Eventually(n.condition(v1alpha1.ConditionProgressing)).Should(MatchRegexp("^True Founding: shard default: etcd-0 has no pod.*leases-2 has no pod$"))
	n.looked()
}

// looked waits until status rests on a look at each StatefulSet as it is now.
func (n *tenant) looked() {
	n.Eventually(func(g Gomega) []v1alpha1.ShardStatus {
		hcp := &v1alpha1.HostedControlPlane{ObjectMeta: n.meta(n.hcp.Name)}
		g.Expect(n.get(hcp)).To(Succeed())
		return hcp.Status.Shards
	}).Should(HaveEach(HaveField("Rollout.Message", HaveSuffix("has no pod"))))
}

// made leaves out the record, which notes the generation of every spec that is acted on.
func (n *tenant) made(g Gomega) map[string]string {
	versions := n.objects(g)
	delete(versions, "ConfigMap/shardplane-record")
	delete(versions, "ConfigMap/shardplane-record-copy")
	return versions
}

func (n *tenant) edit(change func(*v1alpha1.HostedControlPlane)) {
	n.Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		hcp := &v1alpha1.HostedControlPlane{ObjectMeta: n.meta(n.hcp.Name)}
		n.Expect(n.get(hcp)).To(Succeed())
		change(hcp)
		return kube.Update(n.ctx, hcp)
	})).To(Succeed())
}

// condition returns "Status Reason: message", once the operator has seen the present spec.
func (n *tenant) condition(kind string) func(Gomega) string {
	return func(g Gomega) string {
		hcp := &v1alpha1.HostedControlPlane{ObjectMeta: n.meta(n.hcp.Name)}
		g.Expect(n.get(hcp)).To(Succeed())
		c := meta.FindStatusCondition(hcp.Status.Conditions, kind)
		g.Expect(c).To(HaveField("ObservedGeneration", hcp.Generation))
		return fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
	}
}

// objects returns the resourceVersion of every object that a plane could have made, by Kind/name.
func (n *tenant) objects(g Gomega) map[string]string {
	versions, err := testshard.Objects(n.ctx, kube, n.ns)
	g.Expect(err).NotTo(HaveOccurred())
	return versions
}
