package migration

import (
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/support/component"
)

func TestAddGate(t *testing.T) {
	g := NewWithT(t)
	m := Migration{Claim: "old", StatefulSet: "store", Volume: "data", Program: "store"}
	withVolume := func(volume string) *appsv1.StatefulSet {
		var set appsv1.StatefulSet
		g.Expect(yaml.UnmarshalStrict([]byte(`
securityContext: {fsGroup: 1}
initContainers: [{name: schema}]
containers: [{name: proxy, image: proxy}, {name: store, image: store, volumeMounts: [{name: data}]}]
volumes: [{name: data, `+volume+`}]`), &set.Spec.Template.Spec)).To(Succeed())
		return &set
	}
	g.Expect(m.addGate(&appsv1.StatefulSet{})).To(MatchError(ContainSubstring("no container mounts")))
	g.Expect(m.addGate(withVolume("emptyDir: {}"))).To(MatchError(ContainSubstring("neither a claim template nor a claim")))
	g.Expect(m.addGate(withVolume("persistentVolumeClaim: {claimName: old}"))).To(MatchError(ContainSubstring("mounts the old claim")))

	shared := withVolume("persistentVolumeClaim: {claimName: shared}")
	g.Expect(m.addGate(shared)).To(Succeed())
	pod := shared.Spec.Template.Spec
	g.Expect(pod.InitContainers).To(HaveExactElements(And(HaveField("Name", gateName), HaveField("Image", "store")), HaveField("Name", "schema")))
	g.Expect(pod.SecurityContext.FSGroupChangePolicy).To(HaveValue(Equal(corev1.FSGroupChangeOnRootMismatch)))

	undone := shared.DeepCopy()
	g.Expect(m.addGate(undone)).To(Succeed())
	g.Expect(undone).To(Equal(shared))
}

func TestAnUndoBringsNoGateBack(t *testing.T) {
	g := NewWithT(t)
	undone := fstest.MapFS{"set.yaml": {Data: []byte(`
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store}
spec:
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec:
      initContainers: [{name: migration-gate}, {name: schema}]
      containers: [{name: store}]
      volumes: [{name: data}, {name: migration-key}]`)}}
	for _, state := range []State{{}, {migration: Migration{StatefulSet: "store"}}} {
		plan, err := component.Builder{Scheme: scheme.Scheme, Namespace: "demo"}.Build(state.Components(component.New("store", undone, struct{}{}))...)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(plan.Objects()).To(ConsistOf(HaveField("Spec.Template.Spec", And(
			HaveField("InitContainers", ConsistOf(HaveField("Name", "schema"))), HaveField("Volumes", ConsistOf(HaveField("Name", "data")))))))
	}
}
