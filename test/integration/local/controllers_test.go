package local_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/local/layout"
)

func TestControllersNeverSeeDataGoBack(t *testing.T) {
	kept := shardOf("kept", "", "podtemplates", "configmaps", "persistentvolumes", "persistentvolumeclaims")
	p := planeOf(t,
		shardOf("events", "storage: {type: EmptyDir}", "events"),
		shardOf("scratch", "storage: {type: EmptyDir, allowDataLoss: true}", "limitranges"),
		strings.Replace(kept, "replicas: 1", "replicas: 3", 1))
	p.up()
	apiServer := p.pids()[kubebin.APIServer]

	p.step("they run on when only Events are lost", func(p *plane) {
		before, old := p.controllers(), p.cluster("events").Observe(p.ctx())[0].ClusterID
		p.loseData("etcd-events-0")
		p.awaitHistory("events", old)
		p.awaitHealed()
		p.Expect(p.controllers()).To(Equal(before))
	})
	p.step("they end before a shard in memory starts empty", func(p *plane) {
		before, old := p.controllers(), p.cluster("scratch").Observe(p.ctx())[0].ClusterID
		p.loseData("etcd-scratch-0")
		p.awaitHistory("scratch", old)
		p.Expect(before).To(HaveEach(WithTransform(alive, BeFalse())))
		p.awaitHealed()
	})

	p.addHeir("first", "second")
	p.addVolume("disk")
	behind := p.copyData("etcd-kept-0")
	p.disown("first")
	p.expectBound("lost", "disk")
	before, old := p.controllers(), p.cluster("kept").Observe(p.ctx())[0].ClusterID
	p.leaveOnly(behind, "etcd-kept-0", "etcd-kept-1", "etcd-kept-2")
	p.Eventually(p.text).Should(ContainSubstring("the survivor is etcd-kept-0"))
	p.Expect(p.controllers()).To(Equal(before), "they serve the other kinds while the shard waits")

	p.step("they end before a rebuilt shard serves", func(p *plane) {
		command := p.begin(p.command("recover", "--shard", "kept"))
		defer command.result()
		p.awaitHistory("kept", old)
		p.Expect(before).To(HaveEach(WithTransform(alive, BeFalse())))
	})
	p.step("they start once the apiserver has read it anew", func(p *plane) {
		p.Eventually(layout.Dir(p.dir).Slot(kubebin.ControllerManager).Running).WithPolling(10 * time.Millisecond).Should(BeTrue())
		cached, err := p.api().CoreV1().PersistentVolumes().List(p.ctx(), metav1.ListOptions{ResourceVersion: "0"})
		p.Expect(cached, err).To(HaveField("Items", HaveExactElements(HaveField("Spec.ClaimRef", BeNil()))))
	})
	p.awaitHealed()
	p.step("an owner that came back keeps its dependent", func(p *plane) { p.disown("second") })
	p.step("a volume that is free again is bound", func(p *plane) { p.expectBound("later", "disk") })
	p.Expect(p.pids()).To(HaveKeyWithValue(kubebin.APIServer, apiServer))
}

func TestControllersEndBeforeARestoreCommits(t *testing.T) {
	t.Parallel()
	p := planeOf(t)
	failpoints := p.withFailpoints()
	p.up()
	p.addHeir("first", "second")
	key := p.newKey()
	url := p.backUp(key, t.TempDir())
	p.disown("first")

	before := p.controllers()
	committed := p.write(filepath.Join(failpoints, "restore-"+string(v1alpha1.MoveFinishing)), []byte("1s"))
	command := p.begin(p.command(key.restoreArgs(url)...))
	p.Eventually(committed).WithPolling(time.Millisecond).ShouldNot(BeAnExistingFile())
	p.Expect(before).To(HaveEach(WithTransform(alive, BeFalse())))
	command.result()
	p.disown("second")
}

func (p *plane) controllers() []int {
	pids := p.pids()
	return []int{pids[kubebin.ControllerManager], pids[kubebin.Scheduler]}
}

// awaitHistory returns as soon as a shard serves as another cluster than it was.
func (p *plane) awaitHistory(shard string, former uint64) {
	p.t.Helper()
	cluster := p.cluster(shard)
	p.Eventually(func() any { return cluster.Observe(p.t.Context()).Quorate() }).WithPolling(20 * time.Millisecond).
		Should(ContainElement(HaveField("ClusterID", Not(Equal(former)))))
}

func (p *plane) awaitHealed() {
	p.t.Helper()
	p.Eventually(p.text).Should(And(HavePrefix("demo: Available"), Not(MatchRegexp("Progressing|Degraded"))))
}

// copyData returns a copy of a member's data as it is now.
func (p *plane) copyData(name string) string {
	p.t.Helper()
	m, to := p.member(name), filepath.Join(p.t.TempDir(), "data")
	p.freeze(m.PID)
	defer p.signal(m.PID, syscall.SIGCONT)
	p.Expect(exec.Command("cp", "-a", m.DataDir, to).Run()).To(Succeed())
	return to
}

// leaveOnly kills members, of which the first comes back to the given data and the others to none.
func (p *plane) leaveOnly(data string, members ...string) {
	p.t.Helper()
	survivor, supervisor := p.member(members[0]), p.pids()["supervisor"]
	p.freeze(supervisor)
	defer p.signal(supervisor, syscall.SIGCONT)
	for _, name := range members {
		p.loseData(name)
	}
	p.Expect(os.Rename(data, survivor.DataDir)).To(Succeed())
}

func podTemplate(name string) *corev1.PodTemplate {
	return &corev1.PodTemplate{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Template:   corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "none", Image: "none"}}}},
	}
}

const heir = "heir"

// addHeir makes a ConfigMap, and PodTemplates that own it.
func (p *plane) addHeir(owners ...string) {
	p.t.Helper()
	api, dependent := p.api().CoreV1(), configMap(heir)
	for _, name := range owners {
		owner, err := api.PodTemplates(namespace).Create(p.ctx(), podTemplate(name), metav1.CreateOptions{})
		p.Expect(err).NotTo(HaveOccurred())
		dependent.OwnerReferences = append(dependent.OwnerReferences,
			metav1.OwnerReference{APIVersion: "v1", Kind: "PodTemplate", Name: name, UID: owner.UID})
	}
	p.Expect(api.ConfigMaps(namespace).Create(p.ctx(), dependent, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
}

// disown deletes one of that ConfigMap's two owners, and expects the garbage collector to leave it to the other.
func (p *plane) disown(owner string) {
	p.t.Helper()
	api := p.api().CoreV1()
	p.Expect(api.PodTemplates(namespace).Delete(p.ctx(), owner, metav1.DeleteOptions{})).To(Succeed())
	p.Eventually(func() []metav1.OwnerReference {
		dependent, err := api.ConfigMaps(namespace).Get(p.ctx(), heir, metav1.GetOptions{})
		p.Expect(err).NotTo(HaveOccurred())
		return dependent.OwnerReferences
	}).Should(HaveExactElements(HaveField("Name", Not(Equal(owner)))))
}

var (
	oneWriter = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	oneGi     = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
)

func (p *plane) addVolume(name string) {
	p.t.Helper()
	volumes := p.api().CoreV1().PersistentVolumes()
	p.Expect(volumes.Create(p.ctx(), &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes: oneWriter, Capacity: oneGi,
			PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/unused"}},
		},
	}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	p.Eventually(func() (*corev1.PersistentVolume, error) { return volumes.Get(p.ctx(), name, metav1.GetOptions{}) }).
		Should(HaveField("Status.Phase", corev1.VolumeAvailable))
}

// expectBound makes a claim, and expects the volume controller to give it the volume.
func (p *plane) expectBound(claim, volume string) {
	p.t.Helper()
	claims := p.api().CoreV1().PersistentVolumeClaims(namespace)
	p.Expect(claims.Create(p.ctx(), &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: claim},
		Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: oneWriter, Resources: corev1.VolumeResourceRequirements{Requests: oneGi}},
	}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	p.Eventually(func() (string, error) {
		found, err := claims.Get(p.ctx(), claim, metav1.GetOptions{})
		return found.Spec.VolumeName, err
	}).Should(Equal(volume))
}
