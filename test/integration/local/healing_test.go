package local_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"

	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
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
		g.Expect(state.AllHealthy()).To(BeTrue(), state.Problems())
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
		"it is not started empty; restore its volumes": {"etcd-0"},
		"the survivor is etcd-leases-1, at revision 1": {"etcd-leases-0", "etcd-leases-2"},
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

	t.Log("a shard that has a quorum is not rebuilt")
	_, refusal, err := p.try("recover", "--shard", "leases")
	p.Expect(err).To(MatchError("exit status 1"))
	p.Expect(refusal).To(ContainSubstring("shard leases: it has a quorum"))

	t.Log("one that has lost it is, on request, though the plane is stopped")
	p.down()
	for _, name := range []string{"etcd-leases-0", "etcd-leases-1"} {
		p.Expect(os.RemoveAll(filepath.Join(p.dir, "volumes", name))).To(Succeed())
	}
	_, refusal, _ = p.try("recover", "--shard", "leases", "--from", "etcd-leases-0")
	p.Expect(refusal).To(ContainSubstring("there is nothing to rebuild it from: etcd-leases-0 is empty"))
	p.Expect(p.run("recover", "--shard", "leases")).To(HavePrefix("shard leases: it was rebuilt from etcd-leases-2, at revision 1"))
	p.up()
	data.checkAndAdd()
}

func TestAFullShardSaysWhatFillsIt(t *testing.T) {
	t.Parallel()
	p := newPlane(t)
	p.edit("512Mi", "32Mi")
	p.up()
	etcd := p.etcd("leases")
	var keys int
	put := func() error {
		keys++
		_, err := etcd.Put(p.ctx(), fmt.Sprint("/registry/pods/default/", keys), strings.Repeat("x", 64<<10))
		return err
	}

	t.Log("a warning comes first")
	for p.cluster("leases").Observe(p.ctx())[0].DBSize < 26<<20 {
		p.Expect(put()).To(Succeed())
		if keys > 300 {
			time.Sleep(30 * time.Millisecond) // the size shows only what has been committed
		}
	}
	p.Eventually(p.text).Should(And(HavePrefix("demo: Available"), ContainSubstring("Shard leases (QuotaAlmostFull): its database is above 80% of its quota of 32Mi")))

	t.Log("live data is named, and stays")
	p.deaths.Allow(deaths.LostLeases)
	p.Eventually(func() string {
		for range 1000 {
			if put() != nil {
				break
			}
		}
		return p.text()
	}).Should(And(ContainSubstring("live data fills it, mostly pods ("), ContainSubstring("raise its quota"), ContainSubstring("runbooks.md#quotaexceeded")))
	p.Expect(put()).To(MatchError(rpctypes.ErrNoSpace))

	t.Log("deleting it is enough")
	p.Expect(etcd.Delete(p.ctx(), "/registry/pods/", clientv3.WithPrefix())).Error().NotTo(HaveOccurred())
	p.Eventually(put).Should(Succeed())
	p.Eventually(p.text).Should(And(HavePrefix("demo: Available"), Not(ContainSubstring("Quota"))))
}

func TestWatchersConvergeWhenAMemoryShardComesBackEmpty(t *testing.T) {
	p := newPlane(t)
	// ConfigMaps pass through the apiserver's watch cache, which Events do not.
	p.addToEventsShard("configmaps")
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
