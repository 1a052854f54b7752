package remote

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/stateful"
)

func TestStatusIsTrustedOnlyWhereItAnswers(t *testing.T) {
	type plane = v1alpha1.HostedControlPlane
	condition := func(kind string, status metav1.ConditionStatus, reason string) func(*plane) {
		return func(p *plane) {
			p.Status.Conditions = []metav1.Condition{{Type: kind, Status: status, Reason: reason, ObservedGeneration: 2}}
		}
	}
	long := strings.Repeat("x", 200)
	// Each wants the first letters of the phases of the shard and of the three servers.
	for name, c := range map[string]struct {
		edit func(*plane)
		want string
	}{
		"settled":             {func(*plane) {}, "CCCC"},
		"no status":           {func(p *plane) { p.Status = v1alpha1.HostedControlPlaneStatus{} }, "PPPP"},
		"a new spec":          {func(p *plane) { p.Generation++ }, "PPPP"},
		"a corrected spec":    {func(p *plane) { condition("ValidConfiguration", "False", "InvalidSpec")(p); p.Generation++ }, "PPPP"},
		"a refused spec":      {condition("ValidConfiguration", "False", "InvalidSpec"), "SSSS"},
		"an unsupported part": {condition("ValidConfiguration", "False", v1alpha1.ReasonUnsupportedField), "CCCC"},
		"lost keys":           {condition("Degraded", "True", v1alpha1.ReasonKeyMaterialLost), "SSSS"},
		"paused":              {condition("Progressing", "False", v1alpha1.ReasonPaused), "HHHH"},
		"deleted":             {func(p *plane) { p.DeletionTimestamp = &metav1.Time{} }, "SSSS"},
		"a restart":           {func(p *plane) { p.Annotations["restart.shardplane.io/etcd"] = "1" }, "PCCC"},
		"a server's restart":  {func(p *plane) { p.Annotations["restart.shardplane.io/kube-scheduler"] = "1" }, "CCCP"},
		"an undo":             {func(p *plane) { p.Annotations["undo.shardplane.io/default"] = "1" }, "PCCC"},
		"a long request that is answered": {func(p *plane) {
			p.Annotations["restart.shardplane.io/etcd"], p.Status.Components[0].Restart = long, record.Request(long)
		}, "CCCC"},
		"a Deployment that has given up": {func(p *plane) {
			p.Status.Components[1] = v1alpha1.ComponentStatus{Name: "kube-apiserver", Reason: "ProgressDeadlineExceeded", Message: "has 0 of 1 replicas updated (ProgressDeadlineExceeded: …)"}
		}, "CSCC"},
	} {
		p := &plane{ObjectMeta: metav1.ObjectMeta{Generation: 2, Annotations: map[string]string{}}, Status: v1alpha1.HostedControlPlaneStatus{
			ObservedGeneration: 2,
			Shards:             []v1alpha1.ShardStatus{{Name: "default", Rollout: &v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutComplete}}},
		}}
		for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
			p.Status.Components = append(p.Status.Components, v1alpha1.ComponentStatus{Name: name, Settled: true})
		}
		c.edit(p)
		var got string
		for _, r := range rollouts(p) {
			got += string(r.Phase[:1])
		}
		NewWithT(t).Expect(got).To(Equal(c.want), name)
	}
}

func TestDefaultOfUndo(t *testing.T) {
	g := NewWithT(t)
	history := func(hashes ...string) (revisions []stateful.Revision) {
		for i, hash := range hashes {
			revisions = append(revisions, stateful.Revision{Number: int64(i + 1), Template: &corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{record.TemplateHashAnnotation: hash}},
			}})
		}
		return revisions
	}
	g.Expect(previous(history("a", "b", "c", "c"), record.Workload{TemplateHash: "c"})).To(BeEquivalentTo(2), "a restart is no change")
	g.Expect(previous(history("a", "a"), record.Workload{TemplateHash: "a"})).To(BeZero())
	g.Expect(previous(history("b", "a"), record.Workload{TemplateHash: "b", Instead: "a"})).To(BeEquivalentTo(1), "a second undo takes back the first")
	g.Expect(previous(history("bad", "a"), record.Workload{TemplateHash: "bad", Instead: "a", Rejected: "it crashed"})).
		To(BeEquivalentTo(2), "a template that the operator took back is not run again")
}

func TestChangesInWords(t *testing.T) {
	before := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		InitContainers: []corev1.Container{{Name: "prepare", Args: []string{"--shard=a", "--quota-bytes=1"}}},
		Containers:     []corev1.Container{{Name: "etcd", Image: "etcd:1"}, {Name: "old"}},
	}}
	after := before.DeepCopy()
	after.Spec.InitContainers[0].Args[1], after.Spec.Containers[0].Image, after.Spec.Containers[1].Name = "--quota-bytes=2", "etcd:2", "new"
	after.Spec.NodeSelector, after.Labels = map[string]string{"a": "b"}, map[string]string{"team": ""}
	after.Annotations = map[string]string{record.TemplateHashAnnotation: "x", record.RestartAnnotation: "now"}
	NewWithT(t).Expect(changes(before, after)).To(HaveExactElements(
		"etcd image etcd:2", "added container new", "removed container old", "prepare --quota-bytes=2", "nodeSelector", "label team", "restart"))
}
