//go:build e2e

package e2e

import (
	"context"
	"os"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

const (
	assignedUser  = 1000620000
	assignedRange = `{"metadata": {"annotations": {
		"openshift.io/sa.scc.uid-range": "1000620000/10000", "openshift.io/sa.scc.supplemental-groups": "1000630000/10000"}}}`
	lacksLimits = "failed quota: limits: must specify limits.cpu"
)

// TestConfinedNamespace runs a plane under a quota on limits, and then with only the users that OpenShift would allow.
func TestConfinedNamespace(t *testing.T) {
	p, v := newHosted(t, "../../examples/limits.yaml"), newVault(t)
	limits := p.hcp.Spec.Components
	var url string
	p.live(t, []step{
		{name: "quotes why a member is refused", run: func(g *WithT, p *hosted) {
			p.demandLimits(g)
			p.create(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.Components = v1alpha1.Components{} })
			g.Eventually(p.condition(v1alpha1.ConditionEtcdAvailable)).Should(And(ContainSubstring("etcd-0 has no pod: "), ContainSubstring(lacksLimits)))
		}},
		{name: "starts once it has limits", run: func(g *WithT, p *hosted) {
			p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.Components, spec.Components.Backup = limits, nil })
			p.awaitSettled(g)
			g.Expect(configMaps.write(p.ctx, p.api(g), "kept")).To(Succeed())
		}},
		{name: "takes its data along to the assigned user", run: func(g *WithT, p *hosted) {
			p.assignUsers(t, g)
			g.Eventually(func(g Gomega) []corev1.Pod {
				var pods corev1.PodList
				g.Expect(kube.List(p.ctx, &pods, client.InNamespace(p.ns))).To(Succeed())
				return pods.Items
			}).Should(And(HaveLen(4), HaveEach(HaveField("Spec.SecurityContext.RunAsUser", HaveValue(BeEquivalentTo(assignedUser))))))
			p.awaitSettled(g)
			g.Expect(p.api(g).CoreV1().ConfigMaps(guestNamespace).Get(p.ctx, "kept", metav1.GetOptions{})).Error().To(Succeed())
		}},
		{name: "quotes why a backup is refused, and takes it once it has limits", run: func(g *WithT, p *hosted) {
			v.admit(g, p)
			wait := p.begin("backup create", "--to", v.prefix(), "--store-secret", storeSecret, "--recipient", v.recipient)
			g.Eventually(p.backups).Should(HaveField("Message", ContainSubstring(lacksLimits)))
			p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.Components = limits })
			var err error
			url, err = wait()
			g.Expect(url, err).To(HavePrefix(v.prefix()))
		}},
		{name: "moves a kind", run: func(g *WithT, p *hosted) {
			p.addShards(g, alone("maps", "configmaps"))
			g.Expect(p.api(g).CoreV1().ConfigMaps(guestNamespace).Delete(p.ctx, "kept", metav1.DeleteOptions{})).To(Succeed())
		}},
		{name: "restores", run: func(g *WithT, p *hosted) {
			g.Expect(p.command("restore", fromS3(url)...)).To(ContainSubstring("the plane's data was replaced"))
			p.awaitSettled(g)
			g.Expect(p.api(g).CoreV1().ConfigMaps(guestNamespace).Get(p.ctx, "kept", metav1.GetOptions{})).Error().To(Succeed())
		}},
	})
}

func (p *hosted) demandLimits(g Gomega) {
	quota := &corev1.ResourceQuota{ObjectMeta: p.meta("limits"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{
		corev1.ResourceLimitsCPU: resource.MustParse("50"), corev1.ResourceLimitsMemory: resource.MustParse("50Gi"),
	}}}
	g.Expect(kube.Create(p.ctx, quota)).To(Succeed())
}

// assignUsers holds until the whole test ends.
func (p *hosted) assignUsers(whole *testing.T, g Gomega) {
	text, err := os.ReadFile("testdata/assigned-users.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	policy := &admissionv1.ValidatingAdmissionPolicy{}
	g.Expect(yaml.UnmarshalStrict(text, policy)).To(Succeed())
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: metav1.ObjectMeta{Name: policy.Name},
		Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName:        policy.Name,
			ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
			MatchResources: &admissionv1.MatchResources{
				NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: p.ns}},
			},
		},
	}
	g.Expect(kube.Patch(p.ctx, restrictedNamespace(p.ns), client.RawPatch(types.MergePatchType, []byte(assignedRange)))).To(Succeed())
	for _, object := range []client.Object{policy, binding} {
		g.Expect(kube.Create(p.ctx, object)).To(Succeed())
		whole.Cleanup(func() { NewWithT(whole).Expect(kube.Delete(context.Background(), object)).To(Succeed()) })
	}
	stranger := restrictedPod(p.ns, "stranger", corev1.Container{Image: busybox})
	stranger.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(65532)), FSGroup: new(int64(65532))}
	g.Eventually(func() error { return kube.Create(p.ctx, stranger, client.DryRunAll) }).
		Should(MatchError(ContainSubstring("not one of the namespace's")))
}
