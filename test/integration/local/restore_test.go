package local_test

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/local/layout"
)

// inform starts informers of a kind that has a watch cache and of one that has none. expectCurrent
// waits until they equal the store.
func (p *plane) inform() (expectCurrent func()) {
	factory := informers.NewSharedInformerFactoryWithOptions(p.api(), 0, informers.WithNamespace(namespace))
	stores := []cache.Store{factory.Core().V1().ConfigMaps().Informer().GetStore(), factory.Core().V1().Events().Informer().GetStore()}
	watching, stop := context.WithCancel(p.t.Context())
	p.t.Cleanup(stop)
	factory.Start(watching.Done())
	return func() {
		p.t.Helper()
		p.Eventually(func(g Gomega) {
			have, want := map[string]string{}, map[string]string{}
			note := func(into map[string]string, o metav1.Object) {
				into[string(o.GetUID())] = o.GetName() + " " + o.GetResourceVersion()
			}
			for _, store := range stores {
				for _, o := range store.List() {
					note(have, o.(metav1.Object))
				}
			}
			maps, err := p.api().CoreV1().ConfigMaps(namespace).List(p.ctx(), metav1.ListOptions{})
			g.Expect(err).NotTo(HaveOccurred())
			for _, o := range maps.Items {
				note(want, &o)
			}
			told, err := p.api().CoreV1().Events(namespace).List(p.ctx(), metav1.ListOptions{})
			g.Expect(err).NotTo(HaveOccurred())
			for _, o := range told.Items {
				note(want, &o)
			}
			g.Expect(have).To(Equal(want))
		}).Should(Succeed())
	}
}

func TestARestoreInPlace(t *testing.T) {
	t.Parallel()
	p := planeOf(t, shardOf("events", "", "events"))
	p.up()
	key, expectCurrent := p.newKey(), p.inform()
	p.add("kept")
	backedUp, url := p.objects(), p.backUp(key, t.TempDir())
	maps := p.api().CoreV1().ConfigMaps(namespace)
	p.add("lost")
	p.Expect(maps.Update(p.ctx(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "kept"}}, metav1.UpdateOptions{})).Error().NotTo(HaveOccurred())
	p.Expect(p.api().CoreV1().Events(namespace).Delete(p.ctx(), "kept", metav1.DeleteOptions{})).To(Succeed())
	expectCurrent()

	t.Log("it needs a yes, and a backup of this plane")
	before := p.condition()
	p.Expect(p.fails("restore", "--from", url, "--identity", key.file)).To(ContainSubstring("pass --yes to confirm"))
	fixture, fixtureKey := p.fixture()
	p.Expect(p.fails(fixtureKey.restoreArgs(fixture)...)).To(ContainSubstring("it is a backup of another plane"))
	p.Expect(p.condition()).To(Equal(before))

	t.Log("clients that run throughout see the restored data")
	former := p.member("etcd-0").DataDir
	p.Expect(p.run(key.restoreArgs(url)...)).To(HavePrefix("the plane's data was replaced with the backup of demo/demo"))
	p.Expect(p.objects()).To(Equal(backedUp))
	p.Expect(maps.Get(p.ctx(), "kept", metav1.GetOptions{})).To(HaveField("Data", configMap("kept").Data))
	p.Expect(former).NotTo(BeADirectory())
	p.Expect(p.digests(layout.Dir(p.dir).Seeds(""))).To(BeEmpty())
	expectCurrent()

	t.Log("into another layout")
	p.wantShards(shardOf("events", "", "events"), shardOf("maps", "", "configmaps"), leasesShard)
	p.up()
	p.add("lost")
	p.run(key.restoreArgs(url)...)
	p.Expect(p.objects()).To(Equal(backedUp))
	p.expectHomes(map[string]string{"events": "events", "configmaps": "maps", "leases": "leases", "secrets": "default"})
	p.add("after")
	expectCurrent()

	t.Log("on a stopped plane that has lost its default shard")
	loaded := p.layout()
	p.down()
	volumes := loaded.Dir.Volumes(loaded.Shards[0])
	p.Expect(volumes).To(HaveLen(1))
	p.Expect(os.RemoveAll(volumes[0])).To(Succeed())
	p.run(key.restoreArgs(url)...)
	p.Expect(p.objects()).To(Equal(backedUp))
	expectCurrent()

	t.Log("the controllers work")
	p.startFamilies().check()
	p.Expect(p.text()).To(And(HavePrefix("demo: Available"), Not(ContainSubstring("Progressing"))))
}

// restoreSlowly leaves the apiserver of the former data at the plane's address for two seconds after the commit.
// A controller that started then, or an add-on that was applied, might have reached it.
func (p *plane) restoreSlowly(args []string, failpoints string) {
	p.t.Helper()
	dir := layout.Dir(p.dir)
	former, controller := dir.Slot(p.layout().SlotOf(kubebin.APIServer)), dir.Slot(kubebin.ControllerManager)
	before, _ := controller.Holder()
	delay := p.write(filepath.Join(failpoints, "dismissing"), []byte("2s"))
	command := p.begin(p.command(args...))
	p.Eventually(delay).ShouldNot(BeAnExistingFile())
	p.Eventually(func() bool {
		pid, _ := controller.Holder()
		lingers := former.Running() // asked last, so it held for the others
		if lingers {
			p.Expect(pid).To(BeElementOf(0, before), "a new controller manager runs")
		}
		return lingers
	}).Should(BeFalse())
	command.result()
}

func TestARestoreWhoseSupervisorIsKilledIsAllOrNothing(t *testing.T) {
	t.Parallel()
	p := planeOf(t, shardOf("events", "", "events"))
	failpoints := p.withFailpoints()
	p.up()
	p.add("kept")
	key := p.newKey()
	backedUp, url := p.objects(), p.backUp(key, t.TempDir())
	killAt := func(p *plane, phase v1alpha1.MovePhase, args []string) {
		reached := p.arm("restore-"+string(phase), failpoints)
		command := p.begin(p.command(args...))
		p.Eventually(reached).Should(BeTrue())
		if phase == v1alpha1.MovePreparing {
			p.Expect(p.status().Conditions).To(ContainElement(HaveField("Reason", v1alpha1.ReasonRestoring)))
		}
		supervisor, _ := layout.Dir(p.dir).Slot(layout.Supervisor).Holder()
		p.signal(supervisor, syscall.SIGKILL)
		p.Expect(command.failure()).To(ContainSubstring("the supervisor ended"))
	}

	for i, c := range []struct {
		phase, again v1alpha1.MovePhase
		restored     bool
	}{
		{phase: v1alpha1.MovePreparing},
		{phase: v1alpha1.MoveSwitching, again: v1alpha1.MoveGivingUp},
		{phase: v1alpha1.MoveFinishing, restored: true},
		{phase: v1alpha1.MoveRetiring, restored: true},
	} {
		if !p.step(string(c.phase), func(p *plane) {
			p.add("since-" + string(rune('a'+i)))
			want, outcome := p.objects(), v1alpha1.RequestFailed
			if c.restored {
				want, outcome = backedUp, v1alpha1.RequestSucceeded
			}
			if killAt(p, c.phase, key.restoreArgs(url)); c.again != "" {
				killAt(p, c.again, upArgs)
			}
			p.up()
			p.Expect(p.objects()).To(Equal(want))
			p.Expect(p.status().Restore.Phase).To(Equal(outcome), "`up` waits for the restore to end")
			p.Expect(os.ReadDir(p.dir + "/volumes")).To(HaveLen(2))
			p.Expect(p.digests(layout.Dir(p.dir).Seeds(""))).To(BeEmpty())
		}) {
			return
		}
	}
}
