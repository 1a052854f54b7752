package provider

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/yaml"

	controlplanev1 "github.com/shardplane/shardplane/api/clusterapi/v1alpha1"
	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/api/v1alpha1/crd"
	"github.com/shardplane/shardplane/cluster-api-provider/internal/controller"
	"github.com/shardplane/shardplane/cluster-api-provider/internal/manifests"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

// start runs the provider against a real apiserver, with the role of its components. The tests play
// the operator and Cluster API; TestClusterAPI in test/e2e has the real ones.
func start(t *testing.T) client.Client {
	g := NewWithT(t)
	ours, err := manifests.CRDs()
	g.Expect(err).NotTo(HaveOccurred())
	var clusters apiextensionsv1.CustomResourceDefinition
	g.Expect(yaml.Unmarshal([]byte(`{metadata: {name: clusters.cluster.x-k8s.io}, spec: {group: cluster.x-k8s.io, scope: Namespaced, names: {kind: Cluster, plural: clusters},
  versions: [{name: v1beta2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`), &clusters)).To(Succeed())
	admin := testenv.APIServer(t, testenv.Options{
		CRDs:  append(ours[:], &clusters, crd.HostedControlPlane()),
		Flags: []string{"--enable-admission-plugins=OwnerReferencesPermissionEnforcement"},
	})
	admin.QPS = -1
	kube, err := client.New(admin, client.Options{Scheme: controller.NewScheme()})
	g.Expect(err).NotTo(HaveOccurred())
	files, err := ClusterctlFiles("v1.2.3", "example.com/provider")
	g.Expect(err).NotTo(HaveOccurred())
	for document := range strings.SplitSeq(string(files["control-plane-components.yaml"]), "\n---\n") {
		var object unstructured.Unstructured
		g.Expect(yaml.Unmarshal([]byte(document), &object)).To(Succeed())
		g.Expect(client.IgnoreAlreadyExists(kube.Create(t.Context(), &object, client.FieldValidation("Strict")))).To(Succeed())
	}

	t.Setenv("KUBECONFIG", kubeconfigAs(t, admin, "system:serviceaccount:"+manifests.Namespace+":shardplane-capi-manager"))
	cmd, ended := Command(), make(chan error)
	cmd.SetArgs([]string{})
	go func() { ended <- cmd.ExecuteContext(t.Context()) }()
	t.Cleanup(func() { g.Expect(<-ended).To(Succeed()) })
	return kube
}

func kubeconfigAs(t *testing.T, admin *rest.Config, user string) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	NewWithT(t).Expect(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{"c": {Server: admin.Host, CertificateAuthorityData: admin.CAData, CertificateAuthority: admin.CAFile}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"c": {Token: admin.BearerToken, Impersonate: user}},
		Contexts:  map[string]*clientcmdapi.Context{"c": {Cluster: "c", AuthInfo: "c"}}, CurrentContext: "c",
	}, path)).To(Succeed())
	return path
}

// tenant is a Cluster and its control plane.
type tenant struct {
	*WithT
	ctx      context.Context
	kube     client.Client
	key      client.ObjectKey
	networks clusterv1.ClusterNetwork
}

func newTenant(t *testing.T, kube client.Client, namespace, name string) *tenant {
	n := &tenant{WithT: NewWithT(t), ctx: t.Context(), kube: kube, key: client.ObjectKey{Namespace: namespace, Name: name}}
	n.SetDefaultEventuallyTimeout(time.Minute)
	n.SetDefaultEventuallyPollingInterval(20 * time.Millisecond)
	n.SetDefaultConsistentlyDuration(500 * time.Millisecond)
	n.Expect(client.IgnoreAlreadyExists(kube.Create(n.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))).To(Succeed())
	return n
}

func (n *tenant) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: n.key.Namespace, Name: name}
}

func (n *tenant) wanted() *controlplanev1.ShardplaneControlPlane {
	c := &controlplanev1.ShardplaneControlPlane{ObjectMeta: n.meta(n.key.Name)}
	c.Spec.Version = "v1.33.4"
	c.Spec.Plane.Exposure = &v1alpha1.Exposure{Type: v1alpha1.ExposeIngress, Entrance: v1alpha1.Entrance{Host: "api.example.com"}}
	return c
}

// create gives it infrastructure of a kind that nobody knows, and that is never ready.
func (n *tenant) create(c *controlplanev1.ShardplaneControlPlane) {
	cluster := &clusterv1.Cluster{ObjectMeta: n.meta(n.key.Name), Spec: clusterv1.ClusterSpec{
		ClusterNetwork:    n.networks,
		ControlPlaneRef:   clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: controlplanev1.Kind, Name: c.Name},
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: "example.com", Kind: "Unheard", Name: "of"},
	}}
	cluster.Labels = map[string]string{v1alpha1.WaveLabel: "1", "kustomize.toolkit.fluxcd.io/name": "clusters"}
	n.Expect(n.kube.Create(n.ctx, cluster)).To(Succeed())
	c.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(cluster, clusterv1.GroupVersion.WithKind(clusterv1.ClusterKind))}
	n.Expect(n.kube.Create(n.ctx, c)).To(Succeed())
}

func (n *tenant) controlPlane(g Gomega) *controlplanev1.ShardplaneControlPlane {
	c := &controlplanev1.ShardplaneControlPlane{}
	g.Expect(n.kube.Get(n.ctx, n.key, c)).To(Succeed())
	return c
}

func (n *tenant) plane(g Gomega) *v1alpha1.HostedControlPlane {
	hcp, at := &v1alpha1.HostedControlPlane{}, n.controlPlane(g).Status.Plane
	g.Expect(n.kube.Get(n.ctx, client.ObjectKey(at), hcp)).To(Succeed())
	return hcp
}

// condition returns "Status Reason: message", once that is about the present spec.
func (n *tenant) condition(g Gomega, kind string) string {
	c := n.controlPlane(g)
	found := meta.FindStatusCondition(c.Status.Conditions, kind)
	g.Expect(found).To(HaveField("ObservedGeneration", c.Generation))
	return string(found.Status) + " " + found.Reason + ": " + found.Message
}

func (n *tenant) available(g Gomega) string { return n.condition(g, clusterv1.AvailableCondition) }

func edit[T client.Object](n *tenant, key client.ObjectKey, object T, change func(T)) {
	n.Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		fresh := object.DeepCopyObject().(T)
		n.Expect(n.kube.Get(n.ctx, key, fresh)).To(Succeed())
		change(fresh)
		return n.kube.Update(n.ctx, fresh)
	})).To(Succeed())
}

func (n *tenant) edit(change func(*controlplanev1.ShardplaneControlPlane)) {
	edit(n, n.key, &controlplanev1.ShardplaneControlPlane{}, change)
}

// report writes the plane's status as the operator would.
func (n *tenant) report(change func(*v1alpha1.HostedControlPlaneStatus)) {
	n.Eventually(func(g Gomega) error {
		hcp := n.plane(g)
		change(&hcp.Status)
		return n.kube.Status().Update(n.ctx, hcp)
	}).Should(Succeed())
}

func (n *tenant) say(kind string, value metav1.ConditionStatus, reason, message string) {
	n.report(func(s *v1alpha1.HostedControlPlaneStatus) {
		meta.SetStatusCondition(&s.Conditions, metav1.Condition{Type: kind, Status: value, Reason: reason, Message: message})
	})
}

// issueKeys has the operator's own code make or renew the plane's Secrets, at that time.
func (n *tenant) issueKeys(now time.Time) credentials.Set {
	n.Eventually(n.plane).ShouldNot(BeNil())
	hcp := n.plane(n)
	p, errs := plane.Resolve(hcp, record.New(record.Owner{}, &hcp.Spec, now))
	n.Expect(errs).To(BeEmpty())
	set, err := credentials.Ensure(n.ctx, kubestore.Store{Namespace: hcp.Namespace, Client: n.kube, Live: n.kube}, p, "https://api.example.com:443", now)
	n.Expect(err).NotTo(HaveOccurred())
	n.report(func(s *v1alpha1.HostedControlPlaneStatus) {
		s.Endpoint, s.Kubeconfig = "https://api.example.com:443", &v1alpha1.SecretKeyReference{}
		s.Certificates.EarliestLeaf = &v1alpha1.LeafStatus{RenewalTime: metav1.NewTime(now), ExpirationTime: metav1.NewTime(now)}
	})
	return set
}

// serving creates it, and takes it to where it is available with three apiservers.
func (n *tenant) serving() {
	n.create(n.wanted())
	n.issueKeys(time.Now())
	n.runs(v1alpha1.VersionCount{Version: "v1.33.4", Replicas: 3})
	n.say(v1alpha1.ConditionAvailable, metav1.ConditionTrue, "AsExpected", "")
	n.say(v1alpha1.ConditionExposed, metav1.ConditionTrue, "AsExpected", "")
	n.Eventually(n.available).Should(HavePrefix("True"))
}

func (n *tenant) runs(versions ...v1alpha1.VersionCount) {
	n.report(func(s *v1alpha1.HostedControlPlaneStatus) {
		s.APIServers = v1alpha1.APIServersStatus{Versions: versions, UpdatedReplicas: versions[len(versions)-1].Replicas}
		for _, v := range versions {
			s.APIServers.Replicas += v.Replicas
		}
		s.APIServers.ReadyReplicas = s.APIServers.Replicas
	})
}

func (n *tenant) secret(g Gomega, namespace, name string) *corev1.Secret {
	secret := &corev1.Secret{}
	g.Expect(n.kube.Get(n.ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret)).To(Succeed())
	return secret
}

// requests counts this process's, by their method. Only the provider sends a PATCH.
func requests(g Gomega, method string) (count float64) {
	families, err := metrics.Registry.Gather()
	g.Expect(err).NotTo(HaveOccurred())
	for _, family := range families {
		for _, m := range family.Metric {
			if family.GetName() == "rest_client_requests_total" && strings.Contains(m.String(), `"`+method+`"`) {
				count += m.GetCounter().GetValue()
			}
		}
	}
	g.Expect(count).NotTo(BeZero())
	return count
}
