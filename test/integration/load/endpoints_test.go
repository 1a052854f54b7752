package load_test

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/stats"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

const vaults = `
metadata: {name: vaults.secrets.example.com}
spec:
  group: secrets.example.com
  scope: Namespaced
  names: {plural: vaults, kind: Vault}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

func TestAClusterThatIsNoPlane(t *testing.T) {
	u, ctx, url := newUser(t), t.Context(), testenv.Etcd(t)
	var crd apiextensionsv1.CustomResourceDefinition
	u.Expect(yaml.Unmarshal([]byte(vaults), &crd)).To(Succeed())
	config, stopAPIServer, err := testenv.StartAPIServer(testenv.Options{
		EtcdURL: url, Flags: []string{"--etcd-prefix=/kubernetes.io"}, CRDs: []*apiextensionsv1.CustomResourceDefinition{&crd},
	})
	u.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { u.Expect(stopAPIServer()).To(Succeed()) })
	for i := range 3 {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("s", i)}, Data: map[string][]byte{"a": make([]byte, 100_000)}}
		u.Expect(kubernetes.NewForConfigOrDie(config).CoreV1().Secrets("default").Create(ctx, secret, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	}
	target := []string{"--endpoints", url}

	custom := dynamic.NewForConfigOrDie(config).Resource(schema.GroupVersionResource{Group: "secrets.example.com", Version: "v1", Resource: "vaults"}).Namespace("default")
	create := func(ctx context.Context) error {
		var vault unstructured.Unstructured
		vault.SetGroupVersionKind(schema.GroupVersionKind{Group: "secrets.example.com", Version: "v1", Kind: "Vault"})
		vault.SetName(strings.ToLower(rand.Text()))
		_, err := custom.Create(ctx, &vault, metav1.CreateOptions{})
		return err
	}
	u.Expect(create(ctx)).To(Succeed()) // the first of a new kind is slow
	stop := u.storm(create)
	busy := u.top(target, "--sort-by=writes")
	u.Expect(busy.Prefix).To(Equal("/kubernetes.io"))
	u.Expect(busy.Kinds[:1]).To(kindIn("default", "vaults.secrets.example.com", HaveField("Class", stats.Custom), HaveField("Routable", true), HaveField("Writes", BeNumerically(">", 1))))
	u.Expect(busy.Kinds).To(And(
		kindIn("default", "secrets", HaveField("Routable", true), HaveField("Objects", int64(3)), HaveField("Bytes", BeNumerically("~", 301_000, 1000)), HaveField("Writes", 0.0)),
		kindIn("default", "customresourcedefinitions.apiextensions.k8s.io", HaveField("Class", stats.Unroutable)),
		kindIn("default", "apiservices.apiregistration.k8s.io", HaveField("Class", stats.Unroutable)),
		Not(ContainElement(HaveField("Class", BeElementOf(stats.Unknown, stats.Bookkeeping)))),
	))
	var block string
	// A crowded machine may need a few tries to write fast enough.
	u.Eventually(func() string { block = u.measure("advise", target); return block }, testshard.Patience).Should(ContainSubstring("- name: vaults\n"))
	t.Log(block)
	u.Expect(block).To(And(MatchRegexp(`{apiGroup: "secrets.example.com", resource: vaults}  # .* writes/s`), Not(ContainSubstring("resource: secrets}"))))
	u.validates(block)
	stop()

	u.Expect(stopAPIServer()).To(Succeed())
	etcd := u.etcd(clientv3.Config{Endpoints: []string{url}})
	last, err := etcd.Put(ctx, "/kubernetes.io/\x1b[2J\n/a", "")
	u.Expect(err).NotTo(HaveOccurred())
	text := u.measure("top", target)
	t.Log(text)
	u.Expect(text).To(And(
		MatchRegexp(`\nvaults.secrets.example.com +default .* yes: custom resource\n`),
		ContainSubstring(`keys under "/kubernetes.io/\x1b[2J\n/"`), Not(ContainSubstring("\x1b")),
	))
	u.Expect(u.measure("advise", target)).To(MatchRegexp(`^# No shard is needed.*\n# Nearest.*\n# Each apiserver needs about 384Mi .*\n$`))
	u.Expect(etcd.Get(ctx, "a")).To(HaveField("Header.Revision", last.Header.Revision), "nothing was written")

	u.Expect(u.fails("--endpoints", url, "--prefix=/registry")).To(ContainSubstring(`--prefix: there is no key under "/registry"; this etcd stores Kubernetes under "/kubernetes.io"`))
	u.Expect(etcd.Put(ctx, "/tenant/b/namespaces/default", "")).Error().NotTo(HaveOccurred())
	u.Expect(u.fails(target...)).To(ContainSubstring(`under "/kubernetes.io" and "/tenant/b"; choose one with --prefix`))
	u.Expect(u.top(target, "--prefix=tenant/b/").Kinds).To(And(HaveLen(1), kindIn("default", "namespaces")))

	empty := testenv.Etcd(t)
	u.Expect(u.fails("--endpoints", empty)).To(ContainSubstring("found no Kubernetes"))
	u.Expect(u.fails("--endpoints", strings.Replace(url, "http", "https", 1))).To(ContainSubstring("write http://"))
}

func TestAUserWhoMayOnlyReadThePrefix(t *testing.T) {
	u, ctx, s := newUser(t), t.Context(), testshard.Formed(t, 1, v1alpha1.PersistentVolume)
	url, files := s.Cluster.Members[0].ClientURL, s.PKI.APIServer(s.Plane).Etcd
	pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	u.Expect(err).NotTo(HaveOccurred())
	root := u.etcd(clientv3.Config{Endpoints: []string{url}, TLS: s.Cluster.TLS})
	for _, name := range []string{"root", pair.Leaf.Subject.CommonName} {
		u.Expect(root.UserAddWithOptions(ctx, name, "", &clientv3.UserAddOptions{NoPassword: true})).Error().NotTo(HaveOccurred())
		u.Expect(root.RoleAdd(ctx, name)).Error().NotTo(HaveOccurred())
		u.Expect(root.UserGrantRole(ctx, name, name)).Error().NotTo(HaveOccurred())
		u.Expect(root.RoleGrantPermission(ctx, name, "/registry/", "/registry0", clientv3.PermissionType(clientv3.PermRead))).Error().NotTo(HaveOccurred())
	}
	u.Expect(root.AuthEnable(ctx)).Error().NotTo(HaveOccurred())
	write := func(ctx context.Context) error { _, err := root.Put(ctx, "/registry/events/ns/a", "x"); return err }
	u.Expect(write(ctx)).To(Succeed())

	target := []string{"--endpoints", url, "--cacert", files.CA, "--cert", files.Cert, "--key", files.Key}
	stop := u.storm(write)
	u.Expect(u.top(target).Kinds).To(And(HaveLen(1), kindIn("default", "events", HaveField("Objects", int64(1)), HaveField("Writes", BeNumerically(">", 1)))))
	stop()

	u.Expect(u.fails(append(target, "--prefix=/other")...)).To(ContainSubstring(`--prefix: the etcd user of --cert may not read the keys under "/other/"`))
	u.Expect(u.fails("--endpoints", url)).To(ContainSubstring("give --cacert the authority"))
	u.Expect(u.fails(target[:4]...)).To(ContainSubstring("give --cert and --key a client certificate"))
	u.Expect(u.fails("--endpoints", strings.Replace(url, "https", "http", 1))).To(ContainSubstring("write https://"))
	u.Expect(u.fails("--endpoints", url, "--cacert", files.Key)).To(MatchRegexp("--cacert: .* holds no PEM certificate"))
	u.Expect(u.fails("--endpoints", url, "--cert", files.Cert, "--key", files.Key+".gone")).To(MatchRegexp("--cert and --key: .*no such file"))
	s.Stop(0)
	u.Expect(u.fails(target...)).To(MatchRegexp("--endpoints: .*connection refused; check the address"))
}

func TestWrongUsage(t *testing.T) {
	u, url := newUser(t), testenv.Etcd(t)
	for args, want := range map[string]string{
		"top":                                   "or --endpoints URL for any etcd",
		"advise a b":                            "name one plane",
		"top demo --endpoints URL":              "--endpoints names an etcd, so it takes no NAME",
		"advise --dir d --endpoints URL":        "--endpoints names an etcd",
		"top --dir d --prefix /a":               "--prefix goes with --endpoints",
		"top --endpoints HOST":                  "write https://HOST:PORT",
		"top --endpoints URL/v3":                "is not an etcd's address",
		"top --endpoints URL,":                  "is empty",
		"top --endpoints URL,https://HOST":      "mixes http and https",
		"top --endpoints http://me:pw@HOST":     "cannot hold a user",
		"top --endpoints https://HOST --cert c": "--cert and --key go together",
		"top --endpoints URL --cacert c":        "write https://, or leave them out",
		"top --endpoints URL --window 5":        `"--window" flag: write a positive duration`,
		"advise --endpoints URL --window 10ms":  "--window: 10ms is too short",
		"top --endpoints URL --sort-by name":    "it takes bytes, objects or writes",
	} {
		stdout, stderr := u.exits(2, "", strings.Fields(strings.NewReplacer("URL", url, "HOST", strings.TrimPrefix(url, "http://")).Replace(args))...)
		u.Expect(stdout).To(BeEmpty())
		u.Expect(stderr).To(ContainSubstring(want), args)
	}
}
