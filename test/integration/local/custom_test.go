package local_test

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/test/internal/schemaless"
)

const (
	customGroup = "example.com"
	groupShard  = `{name: group, replicas: 1, resources: [{apiGroup: example.com, resource: "*"}]}`
	// The plural of Mouse cannot be guessed.
	miceShard = `{name: mice, replicas: 1, resources: [{apiGroup: example.com, resource: mice}]}`
)

// custom is a kind of the group example.com.
type custom struct {
	dynamic.ResourceInterface
	p    *plane
	kind string
}

func (p *plane) define(kind, plural string) custom {
	p.t.Helper()
	objects, err := schemaless.Define(p.ctx(), p.config(), customGroup, kind, plural)
	p.Expect(err).NotTo(HaveOccurred())
	return custom{objects, p, kind}
}

func (c custom) try(name, padding string) (*unstructured.Unstructured, error) {
	object := schemaless.Object(customGroup, c.kind, name)
	object.Object["padding"] = padding
	return c.Create(c.p.ctx(), object, metav1.CreateOptions{})
}

func (c custom) add(name string) metav1.OwnerReference {
	c.p.t.Helper()
	stored, err := c.try(name, "")
	c.p.Expect(err).NotTo(HaveOccurred())
	return metav1.OwnerReference{APIVersion: stored.GetAPIVersion(), Kind: c.kind, Name: name, UID: stored.GetUID()}
}

func (c custom) names(g Gomega) (names []string) {
	list, err := c.List(c.p.ctx(), metav1.ListOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	for _, item := range list.Items {
		names = append(names, item.GetName())
	}
	return names
}

func (p *plane) unmatched() map[string]v1alpha1.UnmatchedReason {
	found := map[string]v1alpha1.UnmatchedReason{}
	for _, s := range p.status().Shards {
		for _, entry := range s.Unmatched {
			found[entry.Resource] = entry.Reason
		}
	}
	return found
}

func TestQuickCustomKindsLandInTheirShards(t *testing.T) {
	p := planeOf(t, groupShard, miceShard, shardOf("events", "", "events"),
		`{name: idle, replicas: 1, resources: [{apiGroup: elsewhere.test, resource: gadgets}]}`)
	p.up()
	p.Expect(p.pids()).To(HaveKey("router"))
	p.Expect(p.unmatched()).To(HaveLen(3))
	p.Expect(p.text()).To(And(HavePrefix("demo: Available"), ContainSubstring("Shard mice: mice.example.com matches no CRD")))

	p.define("Widget", "widgets").add("one")
	p.define("Mouse", "mice").add("one")
	p.add("one")
	p.expectHomes(map[string]string{"example.com/widgets": "group", "example.com/mice": "mice", "events": "events", "configmaps": "default"})
	p.Expect(p.keysWith("events", "/events/default/")).To(HaveEach(Not(BeZero())), "Events expire")
	p.Expect(p.run("top", "--window", "1s")).To(MatchRegexp(`mice\.example\.com +mice +1 .* yes: custom resource`))

	t.Log("deleting a CRD empties its shard")
	definitions := clientset.NewForConfigOrDie(p.config()).ApiextensionsV1().CustomResourceDefinitions()
	p.Expect(definitions.Delete(p.ctx(), "mice.example.com", metav1.DeleteOptions{})).To(Succeed())
	p.Eventually(p.count).WithArguments("mice", "/registry/").Should(BeZero())
	p.Expect(p.count("group", "/registry/")).To(Equal(1))

	p.put(gadgetAPI, "v1.elsewhere.test")
	p.Eventually(p.unmatched).Should(Equal(map[string]v1alpha1.UnmatchedReason{
		"mice.example.com": v1alpha1.UnmatchedNotDefined, "gadgets.elsewhere.test": v1alpha1.UnmatchedAggregated,
	}))
}

func TestCustomKindsThroughBackupsMovesAndHealing(t *testing.T) {
	p := planeOf(t, strings.Replace(miceShard, "replicas: 1", "replicas: 3", 1))
	p.say("configuration: {controllerManager: {flags: {enable-garbage-collector: 'false'}}}")
	p.up()
	mice, widgets, key, store := p.define("Mouse", "mice"), p.define("Widget", "widgets"), p.newKey(), t.TempDir()
	mice.add("kept")
	widgets.add("kept")
	expectKept := func(p *plane, homeOfMice, homeOfWidgets string) {
		p.t.Helper()
		p.Eventually(p.define("Mouse", "mice").names).Should(ConsistOf("kept"))
		p.Eventually(p.define("Widget", "widgets").names).Should(ConsistOf("kept"))
		p.expectHomes(map[string]string{"example.com/mice": homeOfMice, "example.com/widgets": homeOfWidgets})
	}

	t.Log("a member that loses its data is replaced")
	p.loseData("etcd-mice-1")
	p.awaitHealed()
	expectKept(p, "mice", "default")

	t.Log("a group moves to a shard of its own, and back")
	running, server := p.spec, p.pids()["kube-apiserver"]
	p.spec = "# as advise prints it\nshards: [" + miceShard + ", " + groupShard + "]\n"
	p.Expect(p.run("plan", "-f", "-")).To(MatchRegexp(`default +group +1 .* \*\.example\.com`))
	p.spec = running
	p.wantShards(strings.Replace(miceShard, "replicas: 1", "replicas: 3", 1), groupShard)
	p.up()
	expectKept(p, "mice", "group")
	p.spec = running
	p.up()
	expectKept(p, "mice", "default")
	p.Expect(p.pids()).To(HaveKeyWithValue("kube-apiserver", server))

	t.Log("a built-in kind joins them")
	p.edit("resource: mice}", `resource: mice}, {apiGroup: "", resource: configmaps}`)
	p.up()
	expectKept(p, "mice", "default")
	p.Expect(p.pids()).To(And(HaveKey("router"), Not(HaveKey("router-aside"))))

	t.Log("a dependent outlives an owner that the backup lacks")
	early := p.backUp(key, store)
	heir := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "heir", OwnerReferences: []metav1.OwnerReference{mice.add("late")}}}
	p.Expect(p.api().CoreV1().Secrets(namespace).Create(p.ctx(), heir, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	url := p.backUp(key, store)
	p.splice(strings.TrimPrefix(url, "file://"), strings.TrimPrefix(early, "file://"), "mice")
	p.run(key.restoreArgs(url)...)
	expectKept(p, "mice", "default")
	p.Expect(p.api().CoreV1().Secrets(namespace).Get(p.ctx(), "heir", metav1.GetOptions{})).To(
		HaveField("Annotations", HaveKeyWithValue(v1alpha1.RemovedOwnersAnnotation, "Mouse/late")))
	p.down()

	for home, shards := range map[string][]string{"group": {groupShard}, "default": nil} {
		t.Log("a new plane has them both in shard", home)
		next := planeOf(t, shards...)
		next.up(key.opening(url)...)
		expectKept(next, home, home)
		next.down()
	}
}

func TestASnapshotIsSplitByCustomKinds(t *testing.T) {
	source := planeOf(t)
	source.up()
	source.define("Mouse", "mice").add("one")
	source.define("Widget", "widgets").add("one")
	stream, err := source.etcd("default").Snapshot(source.ctx())
	source.Expect(err).NotTo(HaveOccurred())
	snapshot, err := io.ReadAll(stream)
	source.Expect(err).NotTo(HaveOccurred())
	source.down()

	p := planeOf(t, groupShard, miceShard)
	p.up("--restore", p.write(filepath.Join(t.TempDir(), "snapshot.db"), snapshot))
	p.expectHomes(map[string]string{"example.com/mice": "mice", "example.com/widgets": "group"})
	p.Expect(p.define("Mouse", "mice").names(p)).To(ConsistOf("one"))
}

func TestCustomKindsOnUnmanagedShards(t *testing.T) {
	host := planeOf(t, leasesShard)
	host.up()
	first := host.shellEnv("default", "ETCDCTL_ENDPOINTS", "ETCDCTL_CACERT", "ETCDCTL_CERT", "ETCDCTL_KEY")
	second := host.shellEnv("leases", "ETCDCTL_ENDPOINTS", "ETCDCTL_CACERT")
	p, secret := newPlane(t), t.TempDir()
	p.spec = fmt.Sprintf(`{apiVersion: shardplane.io/v1alpha1, kind: HostedControlPlane, metadata: {name: guest}, spec: {etcd: {
		managementType: Unmanaged, keyPrefix: /guest, unmanaged: {endpoint: %q, tls: {clientSecret: {name: external-etcd}},
		shards: [{name: group, resources: [{apiGroup: example.com, resource: "*"}], endpoint: %q}]}}}}`, first[0], second[0])
	p.write(filepath.Join(secret, "etcd-client.crt"), p.read(first[2]))
	p.write(filepath.Join(secret, "etcd-client.key"), p.read(first[3]))
	p.write(filepath.Join(secret, "etcd-client-ca.crt"), append(p.read(first[1]), p.read(second[1])...))
	p.up("--etcd-tls-dir", secret)
	p.define("Widget", "widgets").add("one")
	p.Expect(host.keysWith("leases", "/guest/")).To(HaveLen(1))
	p.Expect(host.count("default", "/guest/example.com/")).To(BeZero())

	host.deaths.Allow(deaths.LostLeases)
	member := host.member("etcd-leases-0").PID
	host.freeze(member)
	defer host.signal(member, syscall.SIGCONT)
	p.Eventually(p.published).Should(ContainSubstring("EtcdAvailable=False"))
}
