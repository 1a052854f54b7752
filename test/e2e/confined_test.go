//go:build e2e

package e2e

import (
	"context"
	"os"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

const (
	assignedUser  = 1000620000
	assignedGroup = 1000630000
	assignedRange = `{"metadata": {"annotations": {
		"openshift.io/sa.scc.uid-range": "1000620000/10000", "openshift.io/sa.scc.supplemental-groups": "1000630000/10000"}}}`
	lacksLimits = "failed quota: limits: must specify limits.cpu"
)

// TestConfinedNamespace runs a plane under a quota on limits, and then with only the users that OpenShift would allow.
func TestConfinedNamespace(t *testing.T) {
	p, v := newHosted(t, "../../examples/limits.yaml"), newVault(t)
	limits := p.hcp.Spec.Components
	var url string
	defer p.stopOperator(NewWithT(t))() // it takes every plane, and so ends this one at last
	operators := &hosted{ctx: p.ctx, ns: newNamespace(t)}
	p.live(t, []step{
		{name: "has an operator that is confined too", run: func(g *WithT, _ *hosted) { operators.installConfined(t, g) }},
		{name: "quotes why a member is refused", run: func(g *WithT, p *hosted) {
			p.demandLimits(g)
			p.create(g, func(spec *v1alpha1.HostedControlPlaneSpec) {
				spec.Components = v1alpha1.Components{}
				// For the pods of Konnectivity and the relay.
				spec.Exposure = &v1alpha1.Exposure{Type: v1alpha1.ExposeIngress, Entrance: v1alpha1.Entrance{Host: routedName}}
			})
			g.Eventually(p.condition(v1alpha1.ConditionEtcdAvailable)).Should(And(ContainSubstring("etcd-0 has no pod: "), ContainSubstring(lacksLimits)))
		}},
		{name: "starts once it has limits", run: func(g *WithT, p *hosted) {
			p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) { spec.Components, spec.Components.Backup = limits, nil })
			p.awaitSettled(g)
			p.confirmIngresses(g, "192.0.2.1")
			g.Expect(configMaps.write(p.ctx, p.api(g), "kept")).To(Succeed())
		}},
		{name: "takes its data along to the assigned user", run: func(g *WithT, p *hosted) {
			p.assignUsers(t, g)
			g.Eventually(func(g Gomega) []corev1.Pod {
				var pods corev1.PodList
				g.Expect(kube.List(p.ctx, &pods, client.InNamespace(p.ns))).To(Succeed())
				return pods.Items
			}).Should(And(HaveLen(6), HaveEach(Satisfy(isReady)), HaveEach(HaveField("Spec.SecurityContext.RunAsUser", HaveValue(BeEquivalentTo(assignedUser))))))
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

// installConfined holds until the whole test ends.
func (p *hosted) installConfined(whole *testing.T, g *WithT) {
	p.demandLimits(g)
	p.assignUsers(whole, g)
	helm, err := testenv.Helm(p.ctx)
	g.Expect(err).NotTo(HaveOccurred())
	execute(p.ctx, g, helm, "install", "shardplane", "deploy/chart", "-n", p.ns, "--take-ownership", "--set-string", "image="+os.Getenv("E2E_IMAGE"),
		"--set-json", `resources={"requests": {"cpu": "50m", "memory": "256Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}`)
	whole.Cleanup(func() { execute(context.Background(), NewWithT(whole), helm, "uninstall", "shardplane", "-n", p.ns) })

	// OpenShift fills these in where a pod leaves them out.
	operator := &appsv1.Deployment{}
	g.Expect(kube.Get(p.ctx, p.key(operatorName), operator)).To(Succeed())
	patch, security := client.MergeFrom(operator.DeepCopy()), operator.Spec.Template.Spec.SecurityContext
	g.Expect(security).To(And(HaveField("RunAsUser", BeNil()), HaveField("FSGroup", BeNil())))
	security.RunAsUser, security.FSGroup = new(int64(assignedUser)), new(int64(assignedGroup))
	g.Expect(kube.Patch(p.ctx, operator, patch)).To(Succeed())
	g.Eventually(p.pods).WithArguments(operatorName).Should(HaveEach(Satisfy(isReady)))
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
	policy.Name += "-" + p.ns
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
