package operator

import (
	"context"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	cpo "github.com/shardplane/shardplane/control-plane-operator"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
)

func (n *tenant) members(name string) func(Gomega) corev1.PodSpec {
	return func(g Gomega) corev1.PodSpec {
		set := &appsv1.StatefulSet{ObjectMeta: n.meta(name)}
		g.Expect(n.get(set)).To(Succeed())
		return set.Spec.Template.Spec
	}
}

// No pod runs here, so no plane is ever ready for its turn. TestFleet in test/e2e rolls the waves.
func TestNewTemplatesWaitUnlessPodsRestartAnyway(t *testing.T) {
	first := startOperator(t)
	n := newTenant(t, "sharded.yaml")
	n.founded()
	pause := func(until string) { n.edit(func(hcp *v1alpha1.HostedControlPlane) { hcp.Spec.PausedUntil = until }) }
	first.stop()
	pause("true")
	source := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shardplane-system", Name: "registry"}, Data: map[string][]byte{"login": []byte("first")}}
	n.Expect(kube.Create(n.ctx, source)).To(Succeed())
	defer func() { n.Expect(kube.Delete(n.ctx, source)).To(Succeed()) }()
	before, flags := n.members("etcd")(n), []string{"--image-mirror=mirror.test", "--image-pull-secret=registry"}

	second := startOperator(t, flags...)
	n.Eventually(n.condition(v1alpha1.ConditionProgressing)).Should(HavePrefix("False Paused"))
	for _, step := range []struct{ pausedUntil, reason string }{{"", "AwaitingHealth"}, {"true", "Paused"}, {"", "AwaitingHealth"}} {
		pause(step.pausedUntil)
		n.Eventually(n.condition(v1alpha1.ConditionOutdated)).Should(HavePrefix("True " + step.reason))
	}
	copied := &corev1.Secret{ObjectMeta: n.meta(kubestore.PullSecretName)}
	n.Expect(n.get(copied)).To(Succeed())
	n.Expect(copied.Data).To(Equal(source.Data))

	mirrored := And(
		HaveField("Containers", ContainElement(HaveField("Image", HavePrefix("mirror.test/etcd:")))),
		HaveField("ImagePullSecrets", ConsistOf(HaveField("Name", kubestore.PullSecretName))))
	n.edit(func(hcp *v1alpha1.HostedControlPlane) {
		hcp.Spec.Etcd.Managed.Shards[1].Pods = &v1alpha1.PodSettings{Labels: map[string]string{"team": "a"}}
	})
	n.Eventually(n.members("etcd-leases")).Should(mirrored)
	n.Expect(n.members("etcd-events")(n)).NotTo(mirrored)
	n.edit(func(hcp *v1alpha1.HostedControlPlane) {
		hcp.Annotations[v1alpha1.RestartRequestPrefix+"etcd-events"] = "now"
	})
	n.Eventually(n.members("etcd-events")).Should(mirrored)
	n.Consistently(n.members("etcd"), 2*time.Second).Should(Equal(before))
	n.looked()
	second.stop()

	source.Data["login"] = []byte("second")
	n.Expect(kube.Update(n.ctx, source)).To(Succeed())
	third := startOperator(t, flags...)
	n.Eventually(func() (*corev1.Secret, error) { return copied, n.get(copied) }).Should(HaveField("Data", source.Data))
	n.Consistently(third.writesTo, 2*time.Second).WithArguments(n.ns).Should(HaveExactElements(HaveSuffix(kubestore.PullSecretName)))

	n.edit(func(hcp *v1alpha1.HostedControlPlane) {
		hcp.Spec.Quiesced, hcp.Annotations[v1alpha1.RestartRequestPrefix+"etcd"] = true, "now"
	})
	n.Eventually(func() (*v1alpha1.HostedControlPlane, error) {
		hcp := &v1alpha1.HostedControlPlane{ObjectMeta: n.meta(n.hcp.Name)}
		return hcp, n.get(hcp)
	}).Should(HaveField("Status.Conditions", Not(ContainElement(HaveField("Type", v1alpha1.ConditionOutdated)))), "what has no pods waits for no turn")
}

func TestAnOperatorTakesOnlyThePlanesThatItSelects(t *testing.T) {
	operator := startOperator(t, "--plane-selector=fleet=a")
	ours, theirs := newTenant(t, "sharded.yaml"), newTenant(t, "sharded.yaml")
	ours.hcp.Labels, theirs.hcp.Labels = map[string]string{"fleet": "a"}, map[string]string{"fleet": "b"}
	theirs.create()
	ours.founded()
	ours.Expect(operator.writesTo(theirs.ns)).To(BeEmpty())

	intruder := *theirs
	intruder.hcp = ours.hcp.DeepCopy()
	intruder.hcp.Namespace, intruder.hcp.Name = theirs.ns, "intruder"
	intruder.create()
	ours.Eventually(intruder.condition(v1alpha1.ConditionValidConfiguration)).Should(HavePrefix("False NamespaceTaken"), "by a plane that this operator does not see")

	theirs.edit(func(hcp *v1alpha1.HostedControlPlane) { hcp.Labels["fleet"] = "a" })
	ours.Eventually(theirs.objects).Should(HaveKey("StatefulSet/etcd"))
}

func TestInstallKeepsASplitOperatorFromTakingEveryPlane(t *testing.T) {
	n := newTenant(t, "sharded.yaml")
	// No pod runs here, so it ends as it begins to wait for one.
	install := func(selector string) error {
		ctx, cancel := context.WithCancel(n.ctx)
		defer cancel()
		return cpo.Install(ctx, admin, cpo.InstallOptions{Namespace: n.ns, OperatorOnly: true, PlaneSelector: selector}, func(step string) {
			if strings.HasPrefix(step, "Waiting") {
				cancel()
			}
		})
	}
	applied := MatchError(HavePrefix("everything is applied"))
	n.Expect(install("fleet=a")).To(applied)
	n.Expect(install("")).To(MatchError(And(HavePrefix("--plane-selector"), ContainSubstring(`"fleet=a"`))))
	n.Expect(install("fleet=b")).To(applied)
}
