package controller

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/etcd"
)

func TestATrimmedMemberIsSmallAndStillTellsItsQuotaAndStorage(t *testing.T) {
	g := NewWithT(t)
	rendered, err := os.ReadFile("../../testdata/sharded.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	var inMemory []bool
	for document := range strings.SplitSeq(string(rendered), "\n---\n") {
		if !strings.Contains(document, "\nkind: StatefulSet\n") {
			continue
		}
		var set appsv1.StatefulSet
		g.Expect(yaml.Unmarshal([]byte(document), &set)).To(Succeed())
		whole := &corev1.Pod{Spec: set.Spec.Template.Spec}
		trimmed := whole.DeepCopy()
		trimPod(trimmed)
		g.Expect(trimmed.Size()).To(BeNumerically("<", whole.Size()/2))
		inMemory = append(inMemory, etcd.InMemory(&trimmed.Spec))
	}
	g.Expect(inMemory).To(ConsistOf(false, true, false))
}
