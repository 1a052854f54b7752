package api

import (
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/api/v1alpha1/crd"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/support/shard"
)

var (
	eventsAPI   = v1alpha1.ShardResource{APIGroup: "events.k8s.io", Resource: "events"}
	crds        = v1alpha1.ShardResource{APIGroup: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}
	apiServices = v1alpha1.ShardResource{APIGroup: "apiregistration.k8s.io", Resource: "apiservices"}
	planes      = v1alpha1.ShardResource{APIGroup: v1alpha1.GroupVersion.Group, Resource: "hostedcontrolplanes"}

	// unroutable are the stored kinds that the table leaves out. TestRoutesThatDoNothing shows why.
	unroutable = []v1alpha1.ShardResource{eventsAPI, crds, apiServices, planes}
)

func TestEveryRoutableKindLandsInItsShard(t *testing.T) {
	for _, version := range testenv.Versions() {
		t.Run(version, func(t *testing.T) {
			g, minor := NewWithT(t), int(utilversion.MustParseSemantic(version).Minor())
			kinds := slices.DeleteFunc(shard.Kinds(), func(k shard.Kind) bool { return !shard.ServedBy(k.ShardResource, minor) })
			var routes []v1alpha1.ShardResource
			for _, k := range kinds {
				routes = append(routes, k.ShardResource)
			}
			s := startRouted(t, version, routes)

			var discovered []v1alpha1.ShardResource
			for r := range s.stored {
				discovered = append(discovered, r)
			}
			g.Expect(discovered).To(ConsistOf(slices.Concat(routes, unroutable)), "the table and discovery must list the same kinds")

			for _, k := range kinds {
				key := "/registry/" + k.Prefix + "/" + s.create(t, k.ShardResource, "routed")
				g.Expect(keys(t, s.shard, key)).To(ContainElement(key))
				g.Expect(keys(t, s.main, "/registry/"+k.Prefix+"/")).To(BeEmpty())
			}
			key := "/registry/events/" + s.create(t, eventsAPI, "newer-api")
			g.Expect(keys(t, s.shard, key)).To(ConsistOf(key), "the route of core events takes both Event APIs")
		})
	}
}

func TestRoutesThatDoNothing(t *testing.T) {
	for _, version := range testenv.Versions() {
		t.Run(version, func(t *testing.T) {
			g := NewWithT(t)
			s := startRouted(t, version, append([]v1alpha1.ShardResource{
				{Resource: "configmap"}, {Resource: "Secrets"}, {Resource: "podtemplaets"}, {Resource: "leases"},
			}, unroutable...))

			for r, prefix := range map[v1alpha1.ShardResource]string{
				{Resource: "configmaps"}:                              "configmaps",
				{Resource: "secrets"}:                                 "secrets",
				{Resource: "podtemplates"}:                            "podtemplates",
				{APIGroup: "coordination.k8s.io", Resource: "leases"}: "leases",

				eventsAPI: "events",
				planes:    "shardplane.io/hostedcontrolplanes",
			} {
				key := "/registry/" + prefix + "/" + s.create(t, r, "unrouted")
				g.Expect(keys(t, s.main, key)).To(ConsistOf(key))
			}
			for _, r := range []v1alpha1.ShardResource{crds, apiServices} {
				g.Expect(keys(t, s.main, "/registry/"+r.APIGroup+"/"+r.Resource+"/")).NotTo(BeEmpty())
			}
			g.Expect(keys(t, s.shard, "/")).To(BeEmpty())
		})
	}
}

// routedServer is a kube-apiserver with a default etcd, and a second one that its routes name.
type routedServer struct {
	main, shard *clientv3.Client
	api         dynamic.Interface
	// stored are the kinds that discovery says can be created and watched.
	stored map[v1alpha1.ShardResource]metav1.APIResource
	// samples are the fields that an object of each plural needs beside its name.
	samples map[string]map[string]any
}

func startRouted(t *testing.T, version string, routes []v1alpha1.ShardResource) *routedServer {
	g := NewWithT(t)
	mainURL, shardURL := testenv.Etcd(t), testenv.Etcd(t)
	var overrides []string
	for _, r := range routes {
		overrides = append(overrides, r.APIGroup+"/"+r.Resource+"#"+shardURL)
	}
	config := testenv.APIServer(t, testenv.Options{
		Version: version,
		EtcdURL: mainURL,
		CRDs:    []*apiextensionsv1.CustomResourceDefinition{crd.HostedControlPlane()},
		Flags:   []string{"--etcd-servers-overrides=" + strings.Join(overrides, ",")},
	})
	config.WarningHandler = rest.NoWarnings{}
	s := &routedServer{
		main: connect(t, mainURL), shard: connect(t, shardURL),
		api: dynamic.NewForConfigOrDie(config), stored: discover(g, config),
	}
	text, err := os.ReadFile("testdata/objects.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(yaml.Unmarshal(text, &s.samples)).To(Succeed())
	return s
}

func discover(g Gomega, config *rest.Config) map[v1alpha1.ShardResource]metav1.APIResource {
	lists, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerPreferredResources()
	g.Expect(err).NotTo(HaveOccurred())
	stored := map[v1alpha1.ShardResource]metav1.APIResource{}
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"create", "watch"}}, lists) {
		gv, err := schema.ParseGroupVersion(list.GroupVersion)
		g.Expect(err).NotTo(HaveOccurred())
		for _, r := range list.APIResources {
			r.Group, r.Version = gv.Group, gv.Version
			stored[v1alpha1.ShardResource{APIGroup: gv.Group, Resource: r.Name}] = r
		}
	}
	return stored
}

// create makes an object of a kind, and returns the end of its key: [NAMESPACE/]NAME.
func (s *routedServer) create(t *testing.T, r v1alpha1.ShardResource, name string) string {
	kind := s.stored[r]
	sample := r.Resource
	if r == eventsAPI {
		sample += "." + r.APIGroup
	}
	gv := schema.GroupVersion{Group: kind.Group, Version: kind.Version}
	u := &unstructured.Unstructured{Object: s.samples[sample]}
	u.SetGroupVersionKind(gv.WithKind(kind.Kind))
	if u.GetName() == "" {
		u.SetName(name)
	}
	if kind.Namespaced {
		u.SetNamespace("default")
	}
	_, err := s.api.Resource(gv.WithResource(r.Resource)).Namespace(u.GetNamespace()).Create(t.Context(), u, metav1.CreateOptions{})
	NewWithT(t).Expect(err).NotTo(HaveOccurred(), "create one of %v; testdata/objects.yaml holds the fields that it needs", r)
	return strings.TrimPrefix(u.GetNamespace()+"/"+u.GetName(), "/")
}

func connect(t *testing.T, url string) *clientv3.Client {
	c, err := clientv3.New(clientv3.Config{Endpoints: []string{url}})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func keys(t *testing.T, etcd *clientv3.Client, prefix string) []string {
	response, err := etcd.Get(t.Context(), prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	var found []string
	for _, kv := range response.Kvs {
		found = append(found, string(kv.Key))
	}
	return found
}
