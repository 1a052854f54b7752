package guest

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

// TestObserve plays the controllers and the kubelet of a cluster that gets its first node.
func TestObserve(t *testing.T) {
	g, ctx, admin := NewWithT(t), t.Context(), testenv.APIServer(t, testenv.Options{})
	api, err := client.New(admin, client.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	name := metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: relayName, Labels: map[string]string{OwnedLabel: "true"}}
	spec := corev1.PodSpec{NodeName: "first", Containers: []corev1.Container{{Name: "relay", Image: "private"}}}
	set := &appsv1.DaemonSet{ObjectMeta: name, Spec: appsv1.DaemonSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: name.Labels}, Template: corev1.PodTemplateSpec{ObjectMeta: name, Spec: spec},
	}}
	g.Expect(api.Create(ctx, set)).To(Succeed())
	g.Expect(Observe(ctx, admin)).To(BeZero())

	set.Status = appsv1.DaemonSetStatus{DesiredNumberScheduled: 1}
	g.Expect(api.Status().Update(ctx, set)).To(Succeed())
	g.Expect(Observe(ctx, admin)).To(Equal(Health{Starting: true}))
	refusal := &corev1.Event{
		ObjectMeta: name, InvolvedObject: corev1.ObjectReference{Namespace: set.Namespace, UID: set.UID}, Reason: "FailedCreate", Message: "violates PodSecurity",
	}
	g.Expect(api.Create(ctx, refusal)).To(Succeed())
	g.Expect(Observe(ctx, admin)).To(Equal(Health{Trouble: "shardplane-relay has no pod: violates PodSecurity"}))

	g.Expect(client.IgnoreAlreadyExists(api.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: "default"}}))).To(Succeed())
	pod := &corev1.Pod{ObjectMeta: name, Spec: spec}
	g.Expect(api.Create(ctx, pod)).To(Succeed())
	set.Status.CurrentNumberScheduled = 1
	g.Expect(api.Status().Update(ctx, set)).To(Succeed())
	g.Expect(Observe(ctx, admin)).To(Equal(Health{Starting: true}))
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{
		{Name: "relay", Image: "private", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}},
	}
	g.Expect(api.Status().Update(ctx, pod)).To(Succeed())
	g.Expect(Observe(ctx, admin)).To(HaveField("Trouble", HavePrefix("shardplane-relay on node first cannot pull private")))

	set.Status.NumberAvailable = 1
	g.Expect(api.Status().Update(ctx, set)).To(Succeed())
	g.Expect(Observe(ctx, admin)).To(BeZero())

	dns := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: "coredns", Labels: name.Labels}}
	dns.Spec.Selector, dns.Spec.Template = set.Spec.Selector, set.Spec.Template
	g.Expect(api.Create(ctx, dns)).To(Succeed())
	dns.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: "exceeded quota"}}
	g.Expect(api.Status().Update(ctx, dns)).To(Succeed())
	g.Expect(Observe(ctx, admin)).To(Equal(Health{Trouble: "coredns has no pod: exceeded quota"}))
}
