package component_test

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAnImportedObjectLosesWhatThePlanDrops(t *testing.T) {
	c := newCluster(t)
	full := inline("c", workload("Deployment", "app", mounting("config")+", initContainers: [{name: init, image: init}], securityContext: {runAsUser: 1}"))
	c.apply(full)
	exported := get(c, "app", &appsv1.Deployment{})
	c.Expect(c.admin.Delete(t.Context(), exported)).To(Succeed())
	exported.ObjectMeta = metav1.ObjectMeta{Namespace: exported.Namespace, Name: "app", Labels: exported.Labels, Annotations: map[string]string{"theirs": "stays"}}
	c.Expect(c.admin.Create(t.Context(), exported)).To(Succeed())
	c.Expect(c.changes(full)).To(ConsistOf("Deployment/app configured"))

	bare := inline("c", workload("Deployment", "app", ""))
	c.apply(bare)
	c.Expect(get(c, "app", &appsv1.Deployment{})).To(And(
		HaveField("Annotations", HaveKey("theirs")),
		HaveField("Spec.Template.Spec", And(HaveField("Volumes", BeEmpty()), HaveField("InitContainers", BeEmpty()), HaveField("SecurityContext.RunAsUser", BeNil()))),
	))
	c.expectQuiet(bare)
}
