package component_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/support/component"
)

const inventoryName = "owner-serviceaccount-inventory"

// The server starts with the first test that needs it, so the pure tests and fuzzing run without.
var (
	stopServer = func() error { return nil }
	server     = sync.OnceValues(func() (*rest.Config, error) {
		config, stop, err := testenv.StartAPIServer(testenv.Options{})
		if err == nil {
			stopServer = stop
			config.WarningHandler = rest.NoWarnings{}
		}
		return config, err
	})
)

func TestMain(m *testing.M) {
	code := m.Run()
	if err := stopServer(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// cluster is a namespace on the real server, with an owner in it and an engine under observation.
type cluster struct {
	*WithT
	t      *testing.T
	config *rest.Config
	admin  client.Client
	owner  *corev1.ServiceAccount
	engine *component.Engine[*corev1.ServiceAccount]
	// cache answers the engine's cached reads. Its requests are not recorded.
	cache struct{ client.Reader }

	// requests and writes are the engine's during its last call, as "METHOD path".
	requests, writes []string
	// before runs ahead of each of the engine's requests, and can fail it.
	before func(*http.Request) error
}

func newCluster(t *testing.T) *cluster {
	t.Helper()
	c := &cluster{WithT: NewWithT(t), t: t}
	var err error
	c.config, err = server()
	c.Expect(err).NotTo(HaveOccurred())
	c.admin, err = client.New(c.config, client.Options{Scheme: scheme, FieldOwner: "someone-else"})
	c.Expect(err).NotTo(HaveOccurred())

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	c.Expect(c.admin.Create(t.Context(), namespace)).To(Succeed())
	c.owner = &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "owner"}}
	c.Expect(c.admin.Create(t.Context(), c.owner)).To(Succeed())
	c.cache.Reader = labelledOnly{c.admin}
	c.restart()
	return c
}

// restart gives the cluster an engine that remembers nothing.
func (c *cluster) restart() {
	config := rest.CopyConfig(c.config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return recorder{c, next} })
	live, err := client.New(config, client.Options{Scheme: scheme})
	c.Expect(err).NotTo(HaveOccurred())
	cached, err := client.New(config, client.Options{Scheme: scheme, Cache: &client.CacheOptions{Reader: &c.cache}})
	c.Expect(err).NotTo(HaveOccurred())
	c.engine = &component.Engine[*corev1.ServiceAccount]{Client: cached, Live: live, FieldManager: "engine"}
}

type recorder struct {
	*cluster
	next http.RoundTripper
}

func (r recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	r.requests = append(r.requests, req.Method+" "+req.URL.Path)
	if req.Method != http.MethodGet {
		r.writes = append(r.writes, req.Method+" "+req.URL.Path)
	}
	if r.before != nil {
		if err := r.before(req); err != nil {
			return nil, err
		}
	}
	return r.next.RoundTrip(req)
}

// labelledOnly reads like a cache with a label selector that never lags.
type labelledOnly struct{ client.Reader }

func (l labelledOnly) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	err := l.Reader.Get(ctx, key, obj, opts...)
	// StorageClasses, which have no namespace, are exempt.
	if err == nil && key.Namespace != "" && !labels.SelectorFromSet(ourLabels).Matches(labels.Set(obj.GetLabels())) {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	return err
}

func (c *cluster) try(components ...*component.Component) (component.Report, error) {
	c.t.Helper()
	b := builder
	b.Namespace = c.owner.Namespace
	c.requests, c.writes = nil, nil
	return c.engine.Apply(c.t.Context(), c.owner, build(c.t, b, components...))
}

func (c *cluster) apply(components ...*component.Component) component.Report {
	c.t.Helper()
	report, err := c.try(components...)
	c.Expect(err).NotTo(HaveOccurred())
	return report
}

// changes applies the components and returns what changed, as "Kind/name action".
func (c *cluster) changes(components ...*component.Component) []string {
	c.t.Helper()
	var lines []string
	for _, change := range c.apply(components...).Changes {
		lines = append(lines, change.String())
	}
	return lines
}

func (c *cluster) expectQuiet(components ...*component.Component) {
	c.t.Helper()
	c.Expect(c.changes(components...)).To(BeEmpty())
	c.Expect(c.writes).To(BeEmpty())
}

func (c *cluster) named(name string, obj client.Object) client.Object {
	obj.SetNamespace(c.owner.Namespace)
	obj.SetName(name)
	return obj
}

func (c *cluster) exists(name string, obj client.Object) bool {
	c.t.Helper()
	err := c.admin.Get(c.t.Context(), client.ObjectKey{Namespace: c.owner.Namespace, Name: name}, obj)
	c.Expect(client.IgnoreNotFound(err)).To(Succeed())
	return err == nil
}

func get[T client.Object](c *cluster, name string, obj T) T {
	c.t.Helper()
	c.Expect(c.exists(name, obj)).To(BeTrue(), "%T %s exists", obj, name)
	return obj
}

// patch edits an object as a person would, with a JSON patch or a merge patch.
func (c *cluster) patch(name string, obj client.Object, patch string) {
	c.t.Helper()
	form := types.MergePatchType
	if patch[0] == '[' {
		form = types.JSONPatchType
	}
	c.Expect(c.admin.Patch(c.t.Context(), c.named(name, obj), client.RawPatch(form, []byte(patch)))).To(Succeed())
}

func (c *cluster) inventory() string {
	c.t.Helper()
	return get(c, inventoryName, &corev1.ConfigMap{}).Data["objects"]
}
