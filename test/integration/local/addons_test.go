package local_test

import (
	"slices"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/shardplane/shardplane/internal/apiserver/guest"
)

// hostedObjects lists what the plane keeps for workers, as KIND/NAME.
func (p *plane) hostedObjects() (names []string) {
	p.t.Helper()
	core, apps, rbac := corev1.SchemeGroupVersion, appsv1.SchemeGroupVersion, rbacv1.SchemeGroupVersion
	for _, kind := range []schema.GroupVersionResource{
		configMaps, core.WithResource("services"), core.WithResource("serviceaccounts"), apps.WithResource("deployments"), apps.WithResource("daemonsets"),
		rbac.WithResource("clusterroles"), rbac.WithResource("clusterrolebindings"),
	} {
		list, err := metadata.NewForConfigOrDie(p.config()).Resource(kind).List(p.ctx(), metav1.ListOptions{LabelSelector: guest.OwnedLabel})
		p.Expect(err).NotTo(HaveOccurred())
		for _, o := range list.Items {
			names = append(names, kind.Resource+"/"+o.Name)
		}
	}
	return names
}

// tryAddOns needs a plane whose spec says nothing of them.
func (p *plane) tryAddOns() {
	dns := []string{"deployments/coredns", "services/kube-dns", "configmaps/coredns", "serviceaccounts/coredns", "clusterroles/shardplane:coredns", "clusterrolebindings/shardplane:coredns"}
	proxy := []string{"daemonsets/kube-proxy", "configmaps/shardplane-kube-proxy", "serviceaccounts/kube-proxy", "clusterrolebindings/shardplane:kube-proxy"}
	all, api, get := p.hostedObjects(), p.api(), metav1.GetOptions{}
	p.Expect(all).To(ContainElements(slices.Concat(dns, proxy)))
	p.Expect(api.CoreV1().Services(metav1.NamespaceSystem).Get(p.ctx(), "kube-dns", get)).To(HaveField("Spec.ClusterIP", "10.96.0.10"))
	said := "addOns: {}"
	p.say(said)
	want := func(addOns string, gone ...string) {
		p.t.Helper()
		p.edit(said, addOns)
		said = addOns
		p.Expect(p.restartedBy()).To(BeEmpty())
		p.Expect(p.hostedObjects()).To(ConsistOf(slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(gone, name) })))
	}

	want("addOns: {kubeProxy: {enabled: false}}", proxy...)
	want("addOns: {coreDNS: {enabled: false}, kubeProxy: {flags: {proxy-mode: nftables}, featureGates: {ImageVolume: true}}}", dns...)
	p.Expect(api.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(p.ctx(), "kube-proxy", get)).
		To(HaveField("Spec.Template.Spec.Containers", ConsistOf(HaveField("Args", ContainElements("--proxy-mode=nftables", "--feature-gates=ImageVolume=true")))))

	p.t.Log("a tenant's own CoreDNS is neither changed nor deleted")
	deployments, labels := api.AppsV1().Deployments(metav1.NamespaceSystem), map[string]string{"app": "theirs"}
	theirs, err := deployments.Create(p.ctx(), &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "coredns"}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "dns", Image: "theirs"}}}},
	}}, metav1.CreateOptions{})
	p.Expect(err).NotTo(HaveOccurred())
	for _, addOns := range []string{"addOns: {coreDNS: {enabled: true}}", "addOns: {coreDNS: {enabled: false}}"} {
		want(addOns, dns...)
		p.Expect(deployments.Get(p.ctx(), theirs.Name, get)).To(And(HaveField("UID", theirs.UID), HaveField("Spec", theirs.Spec)))
	}
	p.Expect(deployments.Delete(p.ctx(), theirs.Name, metav1.DeleteOptions{})).To(Succeed())
	want("addOns: {}")
}
