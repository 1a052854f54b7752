package remote

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/stateful"
)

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
