package writer_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/stateful/writer"
)

const routeYAML = `
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: store}
spec:
  parentRefs: [{name: gateway}]
`

var scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	_, _ = clientgoscheme.AddToScheme(s), gatewayv1.Install(s)
	return s
}()

func path(prefix string, methods ...string) writer.Path {
	return writer.Path{Prefix: prefix, Methods: methods}
}

func manyPaths(n int) (paths []writer.Path) {
	for i := range n {
		paths = append(paths, path(fmt.Sprintf("/%d", i), "POST", "PUT", "DELETE", "GET"))
	}
	return paths
}

// build renders the example's component, after replacing pairs of strings in its YAML.
func build(paths []writer.Path, edits ...string) (*component.Plan, error) {
	text := strings.NewReplacer(edits...).Replace(storeYAML + routeYAML)
	c := component.New("store", fstest.MapFS{"store.yaml": {Data: []byte(text)}}, struct{}{})
	writer.Declare(c, writer.API{Service: "store", Port: "https", Proxy: "proxy", Paths: paths})
	return component.Builder{Scheme: scheme, Namespace: "default"}.Build(c)
}

func find[T client.Object](plan *component.Plan, name string) (found T) {
	for _, obj := range plan.Objects() {
		if typed, ok := obj.(T); ok && obj.GetName() == name {
			found = typed
		}
	}
	return found
}

// route returns the Service that each kind of route gives a request to, by the rules of its
// specification: the longest prefix wins.
func route(plan *component.Plan, method, path string) (byIngress, byHTTPRoute string) {
	longest := -1
	wins := func(prefix string) bool {
		if len(prefix) <= longest || !strings.HasPrefix(path+"/", strings.TrimSuffix(prefix, "/")+"/") {
			return false
		}
		longest = len(prefix)
		return true
	}
	for _, p := range find[*networkingv1.Ingress](plan, "store").Spec.Rules[0].HTTP.Paths {
		if wins(p.Path) {
			byIngress = fmt.Sprintf("%s:%d", p.Backend.Service.Name, p.Backend.Service.Port.Number)
		}
	}
	longest = -1
	for _, rule := range find[*gatewayv1.HTTPRoute](plan, "store").Spec.Rules {
		for _, match := range rule.Matches {
			if string(*match.Method) == method && wins(*match.Path.Value) {
				byHTTPRoute = fmt.Sprintf("%s:%d", rule.BackendRefs[0].Name, *rule.BackendRefs[0].Port)
			}
		}
	}
	return byIngress, byHTTPRoute
}

func TestRouting(t *testing.T) {
	g := NewWithT(t)
	paths := []writer.Path{
		path("/", "GET"), path("/items", "GET", "POST", "PUT", "PATCH", "DELETE"), path("/items/index", "GET"), path("/itemsets", "HEAD", "OPTIONS"),
	}
	stateful, err := build(paths)
	g.Expect(err).NotTo(HaveOccurred())
	stateless, err := build(paths, "kind: StatefulSet", "kind: Deployment")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(find[*corev1.Service](stateless, "store-rw")).To(BeNil())

	const all, one = "store:443", "store-rw:443"
	for _, c := range [][4]string{
		{"POST", "/items", one, one}, {"PUT", "/items/1", one, one}, {"PATCH", "/items/1", one, one}, {"DELETE", "/items/1", one, one},
		{"POST", "/items/index", one, one},
		{"GET", "/items/1", one, all},
		{"HEAD", "/itemsets", all, all}, {"GET", "/other", all, all},
	} {
		byIngress, byHTTPRoute := route(stateful, c[0], c[1])
		g.Expect([4]string{c[0], c[1], byIngress, byHTTPRoute}).To(Equal(c))
		byIngress, byHTTPRoute = route(stateless, c[0], c[1])
		g.Expect([]string{byIngress, byHTTPRoute}).To(HaveEach(all), "%v", c)
	}
}

func TestWritersServiceHasOnlyTheProxyAndTheFirstPod(t *testing.T) {
	g := NewWithT(t)
	plan, err := build(manyPaths(1), "port: 443,", "port: 443, nodePort: 30443,",
		"  selector: {app", "  type: NodePort\n  selector: {app", "  template:", "  ordinals: {start: 5}\n  template:")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(find[*corev1.Service](plan, "store-rw").Spec).To(Equal(corev1.ServiceSpec{
		Selector: map[string]string{"app": "store", "statefulset.kubernetes.io/pod-name": "store-5"},
		Ports:    []corev1.ServicePort{{Name: "https", Port: 443, TargetPort: intstr.FromString("https")}},
	}))
}

func TestOwnWritersServiceMustNameTheFirstPod(t *testing.T) {
	const name, index = ", statefulset.kubernetes.io/pod-name: ", ", apps.kubernetes.io/pod-index: "
	with := func(selector string, edits ...string) error {
		_, err := build(manyPaths(1), append(edits, "apiVersion: networking", `apiVersion: v1
kind: Service
metadata: {name: store-rw}
spec: {selector: {app: store`+selector+"}, ports: [{name: https, port: 443, targetPort: https}]}\n---\napiVersion: networking")...)
		return err
	}
	g, refused := NewWithT(t), MatchError(ContainSubstring("must select only the first pod of store"))
	g.Expect(with(name + "store-0")).To(Succeed())
	g.Expect(with(index + "'0'")).To(Succeed())
	g.Expect(with("", "kind: StatefulSet", "kind: Deployment")).To(Succeed())
	for _, selector := range []string{"", name + "store-1", index + "'1'", name + "store-0" + index + "'1'"} {
		g.Expect(with(selector)).To(refused, selector)
	}
	g.Expect(with(name+"store-0", "  template:", "  ordinals: {start: 5}\n  template:")).To(refused)
}

func TestRefusals(t *testing.T) {
	ownWriter := func(ports string) []string {
		return []string{"apiVersion: networking", `apiVersion: v1
kind: Service
metadata: {name: store-rw}
spec: {selector: {app: store, statefulset.kubernetes.io/pod-name: store-0}, ports: [` + ports + "]}\n---\napiVersion: networking"}
	}
	const around = "would go around the proxy"
	one := manyPaths(1)
	for _, c := range []struct {
		want  string
		paths []writer.Path
		edits []string
	}{
		{around, one, []string{"targetPort: https", "targetPort: plain"}},
		{around, one, []string{"targetPort: https", "targetPort: 8080"}},
		{around, one, []string{", targetPort: https", ""}},
		{around, one, []string{"name: plain, containerPort", "name: https, containerPort"}},
		{around, one, []string{"name: proxy", "name: other"}},
		{around, one, ownWriter("{name: https, port: 443, targetPort: 8443}, {name: plain, port: 8080}")},
		{`store-rw has no port named "https"`, one, ownWriter("{name: web, port: 8443}")},
		{"selects no workload", one, []string{"selector: {app: store}", "selector: {app: typo}"}},
		{"renders no Service", one, []string{"kind: Service\nmetadata: {name: store}", "kind: Service\nmetadata: {name: shop}"}},
		{"there are no Paths", nil, nil},
		{"1 to 128 pairs", manyPaths(33), nil},
		{"must start with /", []writer.Path{path("items", "GET")}, nil},
		{"need no escaping", []writer.Path{path("/a%2Fb", "GET")}, nil},
		{`write it as "/b"`, []writer.Path{path("/a/../b/", "GET")}, nil},
		{"listed twice", []writer.Path{path("/a", "GET"), path("/a", "POST")}, nil},
		{"has no methods", []writer.Path{path("/a")}, nil},
		{`unknown method "post"`, []writer.Path{path("/a", "post")}, nil},
	} {
		_, err := build(c.paths, c.edits...)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(c.want)), "%v", c.edits)
	}
}

func TestRealServerAcceptsTheRoutes(t *testing.T) {
	g := NewWithT(t)
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api").Output()
	g.Expect(err).NotTo(HaveOccurred())
	text, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(module)), "config/crd/standard/gateway.networking.k8s.io_httproutes.yaml"))
	g.Expect(err).NotTo(HaveOccurred())
	var crd apiextensionsv1.CustomResourceDefinition
	g.Expect(yaml.Unmarshal(text, &crd)).To(Succeed())
	kube, err := client.New(testenv.APIServer(t, testenv.Options{CRDs: []*apiextensionsv1.CustomResourceDefinition{&crd}}), client.Options{Scheme: scheme})
	g.Expect(err).NotTo(HaveOccurred())
	owner := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "owner"}}
	g.Expect(kube.Create(t.Context(), owner)).To(Succeed())
	engine := component.Engine[*corev1.ServiceAccount]{Client: kube, Live: kube, FieldManager: "test"}

	for _, paths := range [][]writer.Path{manyPaths(32), {path("/", "GET"), path("/a-._~!$&'()*+,;=:@", "POST", "POST")}} {
		plan, err := build(paths)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(engine.Apply(t.Context(), owner, plan)).To(HaveField("Changes", ContainElement(HaveField("Kind", "HTTPRoute"))))
		g.Expect(engine.Apply(t.Context(), owner, plan)).To(HaveField("Changes", BeEmpty()))
		var stored gatewayv1.HTTPRoute
		g.Expect(kube.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "store"}, &stored)).To(Succeed())
		g.Expect(stored.Spec.Rules).To(Equal(find[*gatewayv1.HTTPRoute](plan, "store").Spec.Rules))
	}
}
