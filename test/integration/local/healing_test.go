package local_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"

	"github.com/shardplane/shardplane/test/internal/tenant"
)

func TestAPlaneHealsItself(t *testing.T) {
	p := newPlane(t)
	p.up()
	data := newLedger(p)

	t.Log("killed processes come back")
	before, killed := p.pids(), []string{"etcd-0", "kube-apiserver", "kube-scheduler"}
	for _, name := range killed {
		p.signal(before[name], syscall.SIGKILL)
	}
	for _, name := range killed {
		p.Eventually(p.pids).Should(HaveKeyWithValue(name, Not(Equal(before[name]))))
	}
	p.Eventually(p.text).Should(And(HavePrefix("demo: Available"), Not(ContainSubstring("Progressing"))))
	data.checkAndAdd()

	t.Log("an emptied member 0 joins the others under a new ID")
	leases := p.cluster("leases")
	was := leases.Observe(p.ctx())[0]
	p.loseData(was.Name)
	p.Eventually(func(g Gomega) {
		state := leases.Observe(p.ctx())
		g.Expect(state.Whole()).To(BeTrue(), state.Problems())
		g.Expect(state[0].ID).NotTo(Equal(was.ID))
		g.Expect(state[0].ClusterID).To(Equal(was.ClusterID))
	}).Should(Succeed())
	rejoined := p.etcd("leases")
	rejoined.SetEndpoints(was.ClientURL)
	p.Expect(rejoined.Get(p.ctx(), "/registry/leases/default/entry-", clientv3.WithPrefix(), clientv3.WithSerializable())).
		To(HaveField("Kvs", HaveLen(len(data.written))))
	data.checkAndAdd()

	t.Log("a shard without its data is never started empty")
	p.down()
	for message, members := range map[string][]string{
		"it is not started empty; put the volume back":                  {"etcd-0"},
		"only 1 of the 3 members of shard leases still have their data": {"etcd-leases-0", "etcd-leases-2"},
	} {
		away := t.TempDir()
		move := func(from, to string) {
			for _, name := range members {
				p.Expect(os.Rename(filepath.Join(from, name), filepath.Join(to, name))).To(Succeed())
			}
		}
		move(filepath.Join(p.dir, "volumes"), away)
		p.Expect(p.upFails()).To(ContainSubstring(message))
		p.Expect(p.pids()).To(BeEmpty())
		move(away, filepath.Join(p.dir, "volumes"))
	}

	t.Log("nor are its record and its signing key made anew")
	for path, message := range map[string]string{"record.json": "record.json is missing", "pki/service-account-key": "key material service-account-key: it is missing"} {
		away := filepath.Join(t.TempDir(), "away")
		p.Expect(os.Rename(filepath.Join(p.dir, path), away)).To(Succeed())
		p.Expect(p.upFails()).To(ContainSubstring(message))
		p.Expect(os.Rename(away, filepath.Join(p.dir, path))).To(Succeed())
	}
	p.up()
	data.checkAndAdd()
}

func TestWatchersConvergeWhenAMemoryShardComesBackEmpty(t *testing.T) {
	p := newPlane(t)
	// ConfigMaps pass through the apiserver's watch cache, which Events do not.
	p.edit(`- {apiGroup: "", resource: events}`, `- {apiGroup: "", resource: events}`+"\n        "+`- {apiGroup: "", resource: configmaps}`)
	p.up()
	api, apiServer := p.api(), p.pids()["kube-apiserver"]
	factory := informers.NewSharedInformerFactoryWithOptions(api, 0, informers.WithNamespace(namespace))
	stores := []func() []string{
		factory.Core().V1().Events().Informer().GetStore().ListKeys,
		factory.Core().V1().ConfigMaps().Informer().GetStore().ListKeys,
	}
	watching, stopWatching := context.WithCancel(t.Context())
	defer stopWatching()
	factory.Start(watching.Done())
	write := func(name string) (revision int) {
		p.Eventually(func() error {
			_, err := api.CoreV1().Events(namespace).Create(p.ctx(), tenant.Event(name), metav1.CreateOptions{})
			return err
		}).Should(Succeed())
		written, err := api.CoreV1().ConfigMaps(namespace).Create(p.ctx(), configMap(name), metav1.CreateOptions{})
		p.Expect(err).NotTo(HaveOccurred())
		revision, err = strconv.Atoi(written.ResourceVersion)
		p.Expect(err).NotTo(HaveOccurred())
		return revision
	}

	before := write("before")
	for _, keys := range stores {
		p.Eventually(keys).Should(ContainElement("default/before"))
	}
	p.loseData("etcd-events-0")
	after := write("after")
	p.Expect(after).To(BeNumerically(">", before))
	for _, keys := range stores {
		p.Eventually(keys).Should(And(ContainElement("default/after"), Not(ContainElement("default/before"))))
	}
	p.Expect(p.pids()).To(HaveKeyWithValue("kube-apiserver", apiServer))
	stopWatching()

	t.Log("the record knows nothing of that history, and the next one still lies above it")
	p.down()
	p.up()
	p.Expect(p.cluster("events").Observe(p.ctx())[0].Revision).To(BeNumerically(">", after))
}
