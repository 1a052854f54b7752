package stateful_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/support/component"
)

const (
	patience = 90 * time.Second
	poll     = 30 * time.Millisecond

	// The StorageClasses of the test server, which has no default one.
	elastic = "elastic"
	rigid   = "rigid"
)

// documentedRules are all that the engine may do, as docs/reference/stateful.md lists them.
var documentedRules = []rbacv1.PolicyRule{
	{APIGroups: []string{"", "apps"}, Resources: []string{"configmaps", "services", "statefulsets"}, Verbs: []string{"get", "list", "watch", "create", "patch", "delete"}},
	{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list", "watch", "patch", "delete"}},
	{APIGroups: []string{"apps"}, Resources: []string{"controllerrevisions"}, Verbs: []string{"list", "patch", "delete"}},
	{APIGroups: []string{""}, Resources: []string{"persistentvolumeclaims"}, Verbs: []string{"get", "list", "watch", "create", "patch", "delete"}},
	{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"list"}},
	{APIGroups: []string{"storage.k8s.io"}, Resources: []string{"storageclasses"}, Verbs: []string{"list", "watch"}},
}

// server is a real apiserver with the StatefulSet controller and the garbage collector.
type server struct {
	admin    client.Client
	operator *rest.Config
	cache    cache.Cache
}

// The server starts with the first test that needs it, so the pure tests run without.
var (
	cleanups    []func() error
	startServer = sync.OnceValues(func() (*server, error) {
		config, stop, err := testenv.StartAPIServer(testenv.Options{})
		if err != nil {
			return nil, err
		}
		cleanups = append(cleanups, stop)
		if stop, err = testenv.StartControllerManager(config, "statefulset", "garbagecollector", "pvc-protection"); err != nil {
			return nil, err
		}
		ctx, cancel := context.WithCancel(context.Background())
		cleanups = append(cleanups, stop, func() error { cancel(); return nil })
		config.WarningHandler = rest.NoWarnings{}
		s := &server{operator: rest.CopyConfig(config)}
		s.operator.Impersonate.UserName = "operator"
		if s.admin, err = client.New(config, client.Options{}); err != nil {
			return nil, err
		}
		operator := metav1.ObjectMeta{Name: "operator"}
		for _, obj := range []client.Object{
			&rbacv1.ClusterRole{ObjectMeta: operator, Rules: documentedRules},
			&rbacv1.ClusterRoleBinding{ObjectMeta: operator, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "operator"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "operator"}}},
			&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: elastic}, Provisioner: "example.com/disk", AllowVolumeExpansion: new(true)},
			&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: rigid}, Provisioner: "example.com/disk"},
		} {
			if err := s.admin.Create(ctx, obj); err != nil {
				return nil, err
			}
		}
		s.cache, err = cache.New(s.operator, cache.Options{
			DefaultLabelSelector: labels.SelectorFromSet(ourLabels),
			ByObject:             map[client.Object]cache.ByObject{&storagev1.StorageClass{}: {Label: labels.Everything()}},
		})
		if err != nil {
			return nil, err
		}
		go func() { _ = s.cache.Start(ctx) }() // a failure shows in every read
		s.cache.WaitForCacheSync(ctx)
		return s, nil
	})
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	code := m.Run()
	for _, cleanup := range slices.Backward(cleanups) {
		if err := cleanup(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// cluster is a namespace on the server, with an owner in it and an engine under observation.
type cluster struct {
	*WithT
	*server
	t      *testing.T
	owner  *corev1.ServiceAccount
	engine *component.Engine[*corev1.ServiceAccount]

	// requests are those of the engine's last call that the cache did not answer.
	requests []string
	// around wraps each of them, and can fail it before or after it is sent.
	around func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error)
	// always is checked at every step.
	always func()
}

func newCluster(t *testing.T) *cluster {
	t.Helper()
	t.Parallel()
	c := &cluster{WithT: NewWithT(t), t: t}
	c.SetDefaultEventuallyTimeout(patience)
	c.SetDefaultEventuallyPollingInterval(poll)
	var err error
	c.server, err = startServer()
	c.Expect(err).NotTo(HaveOccurred())
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	c.Expect(c.admin.Create(t.Context(), namespace)).To(Succeed())
	c.owner = &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "owner"}}
	c.Expect(c.admin.Create(t.Context(), c.owner)).To(Succeed())
	c.restart()
	return c
}

// restart gives the cluster an engine that remembers nothing.
func (c *cluster) restart() {
	config := rest.CopyConfig(c.operator)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return recorder{c, next} })
	live, err := client.New(config, client.Options{Mapper: c.admin.RESTMapper()})
	c.Expect(err).NotTo(HaveOccurred())
	cached, err := client.New(config, client.Options{Mapper: c.admin.RESTMapper(), Cache: &client.CacheOptions{Reader: c.cache}})
	c.Expect(err).NotTo(HaveOccurred())
	c.engine, c.around = &component.Engine[*corev1.ServiceAccount]{Client: cached, Live: live, FieldManager: "engine"}, nil
}

type recorder struct {
	*cluster
	next http.RoundTripper
}

func (r recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	r.requests = append(r.requests, req.Method+" "+req.URL.Path)
	if r.around != nil {
		return r.around(req, func() (*http.Response, error) { return r.next.RoundTrip(req) })
	}
	return r.next.RoundTrip(req)
}

var errCrash = errors.New("the operator has died")

// crashAfter lets the engine's writes through up to the first for which last is true. The engine
// never learns that write's result, and all its later requests fail.
func (c *cluster) crashAfter(last func(*http.Request) bool) (crashed func() bool) {
	dead := false
	c.around = func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if dead {
			return nil, errCrash
		}
		response, err := send()
		if dead = err == nil && req.Method != http.MethodGet && last(req); dead {
			return nil, errors.Join(errCrash, response.Body.Close())
		}
		return response, err
	}
	return func() bool { return dead }
}

// try is one pass of the engine, after one round of the nodes and disks.
func (c *cluster) try(components ...*component.Component) (component.Report, error) {
	c.t.Helper()
	c.runNodes()
	if c.always != nil {
		c.always()
	}
	b := builder
	b.Namespace = c.owner.Namespace
	plan, err := b.Build(components...)
	c.Expect(err).NotTo(HaveOccurred())
	c.requests = nil
	return c.engine.Apply(c.t.Context(), c.owner, plan)
}

// status makes one pass. An error is a part of the message.
func (c *cluster) status(d db) component.Status {
	c.t.Helper()
	report, _ := c.try(d.component())
	return report.Components[0]
}

// settle makes passes until d is settled and a pass needs nothing but the cache.
func (c *cluster) settle(d db) component.Status {
	c.t.Helper()
	var status component.Status
	c.Eventually(func(g Gomega) {
		status = c.status(d)
		g.Expect(status).To(HaveField("Settled", true), status.Message)
		g.Expect(c.requests).To(BeEmpty())
		g.Expect(c.pods()).To(HaveEach(HaveField("OwnerReferences", ConsistOf(HaveField("UID", c.set().UID)))))
	}).Should(Succeed())
	return status
}

// await makes passes until the message holds each text.
func (c *cluster) await(d db, texts ...string) component.Status {
	c.t.Helper()
	var status component.Status
	c.Eventually(func(g Gomega) {
		status = c.status(d)
		for _, text := range texts {
			g.Expect(status.Message).To(ContainSubstring(text))
		}
	}).Should(Succeed())
	return status
}

func (c *cluster) writes() []string {
	return slices.DeleteFunc(slices.Clone(c.requests), func(r string) bool { return strings.HasPrefix(r, http.MethodGet) })
}

func (c *cluster) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: c.owner.Namespace, Name: name}
}

func (c *cluster) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: c.owner.Namespace, Name: name}
}

// set is empty while the StatefulSet does not exist.
func (c *cluster) set() *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{}
	c.Expect(client.IgnoreNotFound(c.admin.Get(c.t.Context(), c.key("db"), set))).To(Succeed())
	return set
}

func list[L client.ObjectList](c *cluster, list L) L {
	c.Expect(c.admin.List(c.t.Context(), list, client.InNamespace(c.owner.Namespace))).To(Succeed())
	return list
}

func (c *cluster) pods() []corev1.Pod { return list(c, &corev1.PodList{}).Items }

func (c *cluster) claims() []corev1.PersistentVolumeClaim {
	return list(c, &corev1.PersistentVolumeClaimList{}).Items
}

func (c *cluster) revisions() []appsv1.ControllerRevision {
	return list(c, &appsv1.ControllerRevisionList{}).Items
}

func (c *cluster) images() []string {
	var images []string
	for _, pod := range c.pods() {
		images = append(images, pod.Spec.Containers[0].Image)
	}
	return images
}

// identities names the pods, claims and revisions that are not on their way out.
func (c *cluster) identities() map[string]types.UID {
	all := map[string]types.UID{}
	add := func(m metav1.ObjectMeta) {
		if m.DeletionTimestamp == nil {
			all[m.Name] = m.UID
		}
	}
	for _, o := range c.pods() {
		add(o.ObjectMeta)
	}
	for _, o := range c.claims() {
		add(o.ObjectMeta)
	}
	for _, o := range c.revisions() {
		add(o.ObjectMeta)
	}
	return all
}

// freeze fails the test as soon as a pod, claim or revision comes or goes.
func (c *cluster) freeze() {
	before := c.identities()
	c.always = func() { c.Expect(c.identities()).To(Equal(before)) }
}

func (c *cluster) patch(obj client.Object, patch string) {
	c.t.Helper()
	c.Expect(c.admin.Patch(c.t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(patch)))).To(Succeed())
}
