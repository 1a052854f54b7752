package tend

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/rollout"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
	"github.com/shardplane/shardplane/support/shard"
)

// settled is a shard whose members run the newest template on claims of the class "old".
func settled(t *testing.T, replicas int32) (Shard, Workload) {
	built := record.Shard{Name: shard.Default, Phase: record.Formed, Replicas: replicas, Storage: record.Storage{Type: v1alpha1.PersistentVolume}}
	claim := corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: new("old"), VolumeName: "bound"}}
	w := Workload{
		Set:     &appsv1.StatefulSet{Status: appsv1.StatefulSetStatus{UpdateRevision: "r2"}},
		Classes: map[string]*storagev1.StorageClass{"old": {}, "new": {}},
	}
	w.Set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{claim}
	for i := range replicas {
		w.Claims[i] = claim.DeepCopy()
		w.Pods = append(w.Pods, podOf(t, `{spec: {nodeName: a}, status: {conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: etcd, state: {running: {}}}]}}`))
	}
	return Shard{Built: built, Shard: built.Built(), Desired: new(built.Built())}, w
}

func TestProcesses(t *testing.T) {
	class := func(w Workload, name string) { w.claimTemplate().Spec.StorageClassName = &name }
	crash := func(pod *corev1.Pod) {
		pod.Status.Conditions = nil
		pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
	}
	toMemory := func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}
	for name, c := range map[string]struct {
		replicas int32
		change   func(*Shard, Workload)
		// want is the last member.
		want rollout.Process
	}{
		"settled":       {3, func(*Shard, Workload) {}, rollout.Process{}},
		"another class": {3, func(_ *Shard, w Workload) { class(w, "new") }, rollout.Process{Replace: true}},
		"a missing class": {3, func(_ *Shard, w Workload) { class(w, "typo") },
			rollout.Process{Replace: true, Blocked: "StorageClass typo does not exist, so no member gives up its volume; create it, or correct the spec"}},
		"a claim that was never bound": {3, func(_ *Shard, w Workload) { class(w, "typo"); w.Claims[2].Spec.VolumeName = "" }, rollout.Process{Replace: true, Blank: true}},
		"a crash":                      {3, func(_ *Shard, w Workload) { crash(w.Pods[2]) }, rollout.Process{Unready: true, Idle: true}},
		"a crash on a deleted claim": {3, func(_ *Shard, w Workload) { crash(w.Pods[2]); w.Claims[2].DeletionTimestamp = &metav1.Time{} },
			rollout.Process{Replace: true, Unready: true}},
		"OnDelete": {3, func(s *Shard, _ Workload) { s.Shard.Partition = 3 }, rollout.Process{Held: true}},
		"a crash in memory under OnDelete": {3, func(s *Shard, w Workload) { s.Shard.Partition = 3; crash(w.Pods[2]); toMemory(w.Pods[2]) },
			rollout.Process{Unready: true}},
		"cut off":                           {3, func(s *Shard, _ Workload) { s.CutOff = created.Add(time.Second) }, rollout.Process{CutOff: true}},
		"cut off in memory":                 {3, func(s *Shard, w Workload) { s.CutOff = created.Add(time.Second); toMemory(w.Pods[2]) }, rollout.Process{}},
		"made after the cut":                {3, func(s *Shard, _ Workload) { s.CutOff = created.Add(-time.Second) }, rollout.Process{}},
		"the first is yet to get its claim": {3, func(_ *Shard, w Workload) { toMemory(w.Pods[0]) }, rollout.Process{Held: true}},
		"a single member about to grow":     {1, func(s *Shard, _ Workload) { s.Desired.Replicas = 3 }, rollout.Process{Held: true}},
		"a single member that must move":    {1, func(_ *Shard, w Workload) { class(w, "new") }, rollout.Process{Replace: true, Held: true}},
	} {
		s, w := settled(t, c.replicas)
		c.change(&s, w)
		c.want.Name = s.Shard.MemberNames()[c.replicas-1]
		NewWithT(t).Expect(s.processes(w)[c.replicas-1]).To(Equal(c.want), name)
	}
}

func TestOnlyClaimsThatNoMemberUsesAreUnused(t *testing.T) {
	g := NewWithT(t)
	s, w := settled(t, 3)
	g.Expect(s.unusedClaims(w)).To(BeEmpty())

	s.Shard.Storage.Type, w.Pods[1] = v1alpha1.EmptyDir, nil
	g.Expect(s.unusedClaims(w)).To(BeEmpty(), "none has moved to memory yet")

	w.Pods = w.Pods[:1]
	g.Expect(s.unusedClaims(w)).To(HaveExactElements(BeIdenticalTo(w.Claims[1]), BeIdenticalTo(w.Claims[2])))
}

func TestOneSilentMemberIsDoubtedWhileItsPodIsReady(t *testing.T) {
	g := NewWithT(t)
	_, w := settled(t, 3)
	oneDown := testshard.StateOf([]string{"L", "D", "-"})
	g.Expect(contradicts(w, testshard.StateOf([]string{"L", "-", "-"}))).To(BeFalse())
	g.Expect(contradicts(w, oneDown)).To(BeTrue())
	w.Pods[1].Status.Conditions = nil
	g.Expect(contradicts(w, oneDown)).To(BeFalse())
}
