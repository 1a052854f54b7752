package stats

import (
	"fmt"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

func TestKindOf(t *testing.T) {
	for key, want := range map[string]string{
		"/registry/secrets/ns/a":                                     "routable secrets",
		"/registry/minions/a":                                        "routable nodes",
		"/registry/services/endpoints/ns/a":                          "routable endpoints",
		"/registry/leases/ns/a":                                      "routable leases.coordination.k8s.io",
		"/registry/secrets.example.com/vaults/a":                     "custom vaults.secrets.example.com",
		"/registry/example.com/secrets/ns/a":                         "custom secrets.example.com",
		"/registry/apiextensions.k8s.io/customresourcedefinitions/a": "unroutable customresourcedefinitions.apiextensions.k8s.io",
		"/registry/apiregistration.k8s.io/apiservices/v1.":           "unroutable apiservices.apiregistration.k8s.io",
		"/registry/masterleases/10.0.0.1":                            `bookkeeping keys under "/registry/masterleases/"`,
		"/registry/ranges/serviceips":                                `bookkeeping keys under "/registry/ranges/"`,
		"/registry/services/other/a":                                 `unknown keys under "/registry/services/other/"`,
		"/registry/a.b/\x1b[2J\n\xff/a":                              `unknown keys under "/registry/a.b/\x1b[2J\n\xff/"`,
		"/registry/example.com/a":                                    `unknown the key "/registry/example.com/a"`,
		"/registry2/secrets/ns/a":                                    `unknown keys under "/registry2/"`,
		"secrets/ns/a":                                               `unknown keys under "secrets/"`,
		"compact_rev_key":                                            `unknown the key "compact_rev_key"`,
	} {
		kind := PrefixOf("registry").KindOf(key)
		NewWithT(t).Expect(string(kind.Class)+" "+kind.Name).To(Equal(want), "%q", key)
	}
}

type store struct {
	t      *testing.T
	client *clientv3.Client
	kv     pb.KVClient
}

func newStore(t *testing.T) store {
	client, err := clientv3.NewFromURL(testenv.Etcd(t))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = client.Close() })
	return store{t, client, pb.NewKVClient(client.ActiveConnection())}
}

func (s store) put(size int, keys ...string) (bytes int64) {
	for batch := range slices.Chunk(keys, min(100, 1<<20/size)) {
		var ops []clientv3.Op
		for _, key := range batch {
			ops, bytes = append(ops, clientv3.OpPut(key, string(make([]byte, size)))), bytes+int64(len(key)+size)
		}
		NewWithT(s.t).Expect(s.client.Txn(s.t.Context()).Then(ops...).Commit()).Error().NotTo(HaveOccurred())
	}
	return bytes
}

func numbered(stem string, n int) (keys []string) {
	for i := range n {
		keys = append(keys, fmt.Sprint(stem, i))
	}
	return keys
}

func TestSmallKindsAreExactAndUnevenOnesClose(t *testing.T) {
	g, s := NewWithT(t), newStore(t)
	secrets := s.put(100, numbered("/registry/secrets/a/", 900)...) + s.put(50_000, "/registry/secrets/z/last")
	// Nearly all bytes are in a few objects that are neither first nor last.
	configMaps := s.put(100, numbered("/registry/configmaps/apps/c-", 5000)...) +
		s.put(100_000, numbered("/registry/configmaps/monitoring/dashboard-", 200)...) +
		s.put(300, numbered("/registry/configmaps/web/c-", 4000)...)
	// The first namespace of each group, such as team-1 before team-100, is the least typical.
	var pods int64
	for team := range 200 {
		pods += s.put(100+team*team/40, numbered(fmt.Sprintf("/registry/pods/team-%d/p-", team), 50)...)
	}
	s.put(10, "shardplane/identity", "compact_rev_key", "/registry2/pods/a/b")

	kinds, err := Within(t.Context(), s.kv, "/registry/", 4)
	g.Expect(kinds, err).To(HaveLen(3))
	g.Expect(kinds[0]).To(And(HaveField("Name", "configmaps"), HaveField("Objects", int64(9200)), HaveField("Estimated", true)))
	g.Expect(kinds[0].Bytes).To(BeNumerically("~", configMaps, configMaps/10))
	g.Expect(kinds[1]).To(And(HaveField("Objects", int64(10_000)), HaveField("Bytes", BeNumerically("~", pods, pods/5))))
	g.Expect(kinds[2]).To(Equal(Kind{Name: "secrets", Class: Routable, Objects: 901, Bytes: secrets}))
}

func TestAFolderAroundThePrefixHidesNoKind(t *testing.T) {
	s := newStore(t)
	s.put(10, "/tenants/a/pods/ns/p", "/tenants/b/pods/ns/p")
	kinds, err := Take(t.Context(), etcdcluster.Cluster{}, etcdcluster.Member{ClientURL: s.client.Endpoints()[0]}, "/tenants/b")
	NewWithT(t).Expect(kinds, err).To(ContainElement(Kind{Name: "pods", Class: Routable, Objects: 1, Bytes: 30}))
}

func TestPrefixes(t *testing.T) {
	for name, c := range map[string]struct {
		keys []string
		want []Prefix
	}{
		"none":         {[]string{"compact_rev_key", "shardplane/identity", "/app/config/a"}, nil},
		"OpenShift":    {[]string{"/kubernetes.io/namespaces/default", "/openshift.io/routes/events/a", "/openshift.io/roles/a/b"}, []Prefix{"/kubernetes.io/"}},
		"Events alone": {[]string{"/one/events/pods/a", "/one/acme.io/widgets/secrets/a"}, []Prefix{"/one/"}},
		"the root":     {[]string{"/namespaces/default"}, []Prefix{"/"}},
		"tenants": {
			[]string{"/registry/namespaces/default", "/pods/namespaces/default", "/t/b/registry/namespaces/default"},
			[]Prefix{"/pods/", "/registry/", "/t/b/registry/"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			s.put(1, c.keys...)
			NewWithT(t).Expect(Prefixes(t.Context(), s.kv)).To(Equal(c.want))
		})
	}
}
