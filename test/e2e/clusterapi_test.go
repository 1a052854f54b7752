//go:build e2e

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	controlplanev1 "github.com/shardplane/shardplane/api/clusterapi/v1alpha1"
	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/api/v1alpha1/crd"
)

// clusters is one namespace with two Clusters, first and second. The test plays their infrastructure provider.
type clusters struct {
	ctx context.Context
	clusterctl
	ns, entrance string
}

// TestClusterAPI has Cluster API's real controllers and clusterctl use the provider.
func TestClusterAPI(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	g := NewWithT(t)
	var node corev1.Node
	g.Expect(kube.Get(t.Context(), client.ObjectKey{Name: "node1"}, &node)).To(Succeed())
	c := &clusters{ctx: t.Context(), clusterctl: installClusterAPI(t), ns: newNamespace(t), entrance: addressOf(g, &node).String()}
	t.Cleanup(func() { cluster(g, "power-off", workerName) })
	defer c.deleteAll(g) // while the controllers still run
	// Each step has the plane of the Cluster that it is about.
	p := &hosted{ctx: t.Context(), hcp: &v1alpha1.HostedControlPlane{}, ns: c.ns}
	p.live(t, []step{
		{name: "clusterctl has read the release's files", run: c.readsFiles},
		{name: "the tutorial's control plane becomes available, scales and goes", run: c.followsTutorial},
		{name: "a Cluster becomes available", run: c.becomesAvailable},
		{name: "a Machine joins with its bootstrap data", run: c.machineJoins},
		{name: "a version edit upgrades the plane", run: c.upgrades},
		{name: "the plane's problems show on the Cluster", run: c.showsProblems},
		{name: "clusterctl move is blocked, and a paused Cluster's edits wait", run: c.blocksMove},
		{name: "deleting the Machine removes the Node", run: c.machineGoes},
		{name: "another Cluster comes from a ClusterClass, and scales", run: c.comesFromClass},
		{name: "deleting a Cluster leaves what its policy keeps", run: c.retains},
		{name: "its Secrets follow a rotation", run: c.followsRotation},
		{name: "deleting a Cluster leaves nothing if its policy says so", run: c.wipes},
	})
}

// deleteAll is for what a failure has left.
func (c *clusters) deleteAll(g Gomega) {
	var controlPlanes controlplanev1.ShardplaneControlPlaneList
	g.Expect(kube.List(c.ctx, &controlPlanes, client.InNamespace(c.ns))).To(Succeed())
	execute(c.ctx, g, "kubectl", "delete", "clusters,clusterclasses", "--all", "-n", c.ns, "--timeout=3m")
	for _, controlPlane := range controlPlanes.Items {
		execute(c.ctx, g, "kubectl", "delete", "namespace", controlPlane.Status.Plane.Namespace, "--ignore-not-found")
	}
}

func (c *clusters) apply(g Gomega, file, version string) {
	text := strings.NewReplacer("NAMESPACE", c.ns, "VERSION", version, "HOST", c.entrance).Replace(string(readFile(g, "testdata/clusterapi/"+file)))
	for document := range strings.SplitSeq(text, "\n---\n") {
		applyYAML(c.ctx, g, document)
	}
}

func (c *clusters) get(g Gomega, name string, into client.Object) {
	g.Expect(kube.Get(c.ctx, client.ObjectKey{Namespace: c.ns, Name: name}, into)).To(Succeed())
}

func (c *clusters) patch(g Gomega, object client.Object, patch string, args ...any) {
	g.Expect(kube.Patch(c.ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, patch, args...)))).To(Succeed())
}

func (c *clusters) cluster(g Gomega, name string) *clusterv1.Cluster {
	cluster := &clusterv1.Cluster{}
	c.get(g, name, cluster)
	return cluster
}

func (c *clusters) controlPlane(g Gomega, cluster string) *controlplanev1.ShardplaneControlPlane {
	name, controlPlane := c.cluster(g, cluster).Spec.ControlPlaneRef.Name, &controlplanev1.ShardplaneControlPlane{}
	g.Expect(name).NotTo(BeEmpty())
	c.get(g, name, controlPlane)
	return controlPlane
}

// condition returns "Status: message" of one of a Cluster's.
func (c *clusters) condition(g Gomega, cluster, kind string) string {
	found := meta.FindStatusCondition(c.cluster(g, cluster).Status.Conditions, kind)
	g.Expect(found).NotTo(BeNil())
	return fmt.Sprintf("%s: %s", found.Status, found.Message)
}

func (c *clusters) infrastructure(kind, name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "infrastructure.cluster.x-k8s.io/v1", "kind": kind, "metadata": map[string]any{"namespace": c.ns, "name": name},
	}}
}

// api goes by the kubeconfig that clusterctl prints, to the address that it has.
func (c *clusters) api(g Gomega, cluster string) kubernetes.Interface {
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(c.run(c.ctx, g, "get", "kubeconfig", cluster, "-n", c.ns)))
	g.Expect(err).NotTo(HaveOccurred())
	return kubernetes.NewForConfigOrDie(config)
}

// provision has the infrastructure wait for the endpoint, as that of several providers does. p becomes the Cluster's plane.
func (c *clusters) provision(g *WithT, p *hosted, name string) {
	g.Eventually(c.controlPlane).WithArguments(name).Should(HaveField("Status.Plane.Name", Not(BeEmpty())))
	c.focus(g, p, name)
	g.Eventually(c.cluster).WithArguments(name).WithPolling(closely).Should(HaveField("Status.Initialization.ControlPlaneInitialized", HaveValue(BeTrue())))
	g.Expect(configMaps.write(c.ctx, c.api(g, name), "first-write")).To(Succeed(), "once it is initialized, the API answers")

	cluster := c.cluster(g, name)
	g.Expect("https://" + cluster.Spec.ControlPlaneEndpoint.String()).To(Equal(p.current(g).Status.Endpoint))
	c.patch(g, c.infrastructure("RackCluster", cluster.Spec.InfrastructureRef.Name), `{"status": {"initialization": {"provisioned": true}}}`)
	g.Eventually(c.condition).WithArguments(name, clusterv1.AvailableCondition).Should(HavePrefix("True"))
}

func (c *clusters) focus(g Gomega, p *hosted, cluster string) {
	plane := c.controlPlane(g, cluster).Status.Plane
	p.ns, p.hcp.Namespace, p.hcp.Name = plane.Namespace, plane.Namespace, plane.Name
}

func (c *clusters) readsFiles(g *WithT, _ *hosted) {
	// clusterctl substitutes variables in all of it, and rules have dollar signs and backslashes.
	var installed apiextensionsv1.CustomResourceDefinition
	g.Expect(kube.Get(c.ctx, client.ObjectKey{Name: "shardplanecontrolplanes." + controlplanev1.GroupVersion.Group}, &installed)).To(Succeed())
	g.Expect(installed.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["plane"].Properties).
		To(BeComparableTo(crd.HostedControlPlane().Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties))
}

// followsTutorial takes the steps of docs/start/cluster-api.md, whose Cluster has no infrastructure.
func (c *clusters) followsTutorial(g *WithT, _ *hosted) {
	file := c.home + "/demo.yaml"
	writeFile(g, file, []byte(c.run(c.ctx, g, "generate", "cluster", "demo", "-n", c.ns, "--kubernetes-version", upgradeTo,
		"--control-plane-machine-count=1", "--from", os.Getenv("PROVIDER_DIR")+"/cluster-template.yaml")))
	kubectl := func(g Gomega, line string) { execute(c.ctx, g, "kubectl", strings.Fields(line+" -n "+c.ns)...) }
	g.Eventually(kubectl, time.Minute).WithArguments("apply -f " + file).Should(Succeed()) // the webhooks have only just started
	kubectl(g, "wait cluster/demo --for condition=ControlPlaneAvailable --timeout 3m")
	namespace := c.controlPlane(g, "demo").Status.Plane.Namespace
	kubectl(g, "scale shardplanecontrolplane demo --replicas 2")
	kubectl(g, "wait shardplanecontrolplane/demo --for jsonpath={.status.readyReplicas}=2 --timeout 3m")
	kubectl(g, "delete cluster demo")
	kubectl(g, "delete namespace "+namespace)
}

func (c *clusters) becomesAvailable(g *WithT, p *hosted) {
	c.apply(g, "cluster.yaml", upgradeFrom)
	c.provision(g, p, "first")
	g.Expect(p.current(g).Status.Shards).To(HaveLen(2))
	g.Eventually(c.cluster).WithArguments("first").Should(HaveField("Status.ControlPlane.ReadyReplicas", HaveValue(BeEquivalentTo(1))))
	p.t.Log("\n" + c.run(c.ctx, g, "describe", "cluster", "first", "-n", c.ns))
}

func (c *clusters) machine(g Gomega) *clusterv1.Machine {
	machine := &clusterv1.Machine{}
	c.get(g, "worker", machine)
	return machine
}

func (c *clusters) machineJoins(g *WithT, _ *hosted) {
	c.apply(g, "machine.yaml", upgradeFrom)
	cluster(g, "worker", "new", workerName, upgradeFrom)
	g.Eventually(c.machine).Should(HaveField("Spec.Bootstrap.DataSecretName", Not(BeNil())))
	var data corev1.Secret
	c.get(g, *c.machine(g).Spec.Bootstrap.DataSecretName, &data)
	boot(c.ctx, g, data.Data["value"])
	c.patch(g, c.infrastructure("RackMachine", "worker"), `{"spec": {"providerID": "rack://worker"}, "status": {"initialization": {"provisioned": true}}}`)
	g.Eventually(c.machine).Should(And(
		HaveField("Status.NodeRef.Name", workerName),
		HaveField("Status.Conditions", ContainElement(And(HaveField("Type", clusterv1.ReadyCondition), HaveField("Status", metav1.ConditionTrue))))))
}

func (c *clusters) upgrades(g *WithT, p *hosted) {
	c.patch(g, c.controlPlane(g, "first"), `{"spec": {"version": %q}}`, upgradeTo)
	g.Eventually(c.condition).WithArguments("first", clusterv1.RollingOutCondition).Should(HavePrefix("True"))
	g.Eventually(func(g Gomega) []clusterv1.StatusVersion {
		versions := c.controlPlane(g, "first").Status.Versions
		if versions[0].Version == upgradeTo && p.current(g).Status.Upgrade != nil {
			StopTrying("it reports the new version before all of the plane has it").Now()
		}
		return versions
	}).WithPolling(closely).Should(Equal([]clusterv1.StatusVersion{{Version: upgradeTo, Replicas: 1}}))
	g.Eventually(c.api(g, "first").Discovery().ServerVersion).Should(HaveField("GitVersion", HavePrefix(upgradeTo)))
	g.Eventually(c.condition).WithArguments("first", clusterv1.RollingOutCondition).Should(HavePrefix("False"))
}

func (c *clusters) showsProblems(g *WithT, _ *hosted) {
	for patch, problem := range map[string]string{
		// The plane's CRD refuses the first, and its operator the second.
		`{"spec": {"version": "v1.36.0"}}`: "cannot skip a minor version",
		`{"spec": {"plane": {"components": {"etcd": {"patches": [{"strategicMerge": {"spec": {"hostNetwork": true}}}]}}}}}`: "hostNetwork",
	} {
		c.patch(g, c.controlPlane(g, "first"), "%s", patch)
		g.Eventually(c.condition).WithArguments("first", clusterv1.ClusterControlPlaneAvailableCondition).Should(And(HavePrefix("True"), ContainSubstring(problem)))
		g.Expect(c.controlPlane(g, "first").Status.Versions).To(HaveExactElements(HaveField("Version", upgradeTo)))
		c.patch(g, c.controlPlane(g, "first"), `{"spec": {"version": %q, "plane": {"components": null}}}`, upgradeTo)
		g.Eventually(c.condition).WithArguments("first", clusterv1.ClusterControlPlaneAvailableCondition).Should(Equal("True: "))
	}
}

// blocksMove has the cluster be its own target, which has the same providers as clusterctl demands.
func (c *clusters) blocksMove(g *WithT, p *hosted) {
	ctx, stop := context.WithTimeout(c.ctx, time.Minute)
	defer stop()
	move := c.command(ctx, "move", "-n", c.ns, "--to-kubeconfig", os.Getenv("E2E_KUBECONFIG"))
	log, err := move.StderrPipe()
	g.Expect(move.Start(), err).To(Succeed())
	var said string
	for lines := bufio.NewScanner(log); !strings.Contains(said, "Move blocked") && lines.Scan(); {
		said += lines.Text() + "\n"
	}
	stop()
	_ = move.Wait() // it would go on waiting for minutes
	g.Expect(said).To(ContainSubstring("Move blocked"))

	g.Eventually(c.controlPlane).WithArguments("first").Should(HaveField("Status.Conditions", ContainElement(And(
		HaveField("Type", clusterv1.PausedCondition), HaveField("Message", ContainSubstring("carries no etcd volume"))))))
	c.patch(g, c.controlPlane(g, "first"), `{"spec": {"plane": {"certificates": {"leafLifetime": "720h"}}}}`)
	g.Consistently(p.current, 5*time.Second).Should(HaveField("Spec.Certificates.LeafLifetime", BeNil()))

	// A shorter life renews the kubeconfig at once.
	kubeconfig := func(g Gomega) string { return c.run(c.ctx, g, "get", "kubeconfig", "first", "-n", c.ns) }
	before := kubeconfig(g)
	c.patch(g, c.cluster(g, "first"), `{"spec": {"paused": false}}`)
	g.Eventually(kubeconfig, 30*time.Second).ShouldNot(Equal(before))
	g.Expect(configMaps.stored(c.ctx, c.api(g, "first"))).To(HaveKey("first-write"))
}

func (c *clusters) machineGoes(g *WithT, _ *hosted) {
	machine := c.machine(g)
	g.Expect(kube.Delete(c.ctx, machine)).To(Succeed())
	g.Eventually(kube.Get).WithArguments(c.ctx, client.ObjectKeyFromObject(machine), machine).Should(beNotFound)
	g.Expect(errorOf(c.api(g, "first").CoreV1().Nodes().Get(c.ctx, workerName, metav1.GetOptions{}))).To(beNotFound)
	cluster(g, "power-off", workerName)
}

func (c *clusters) comesFromClass(g *WithT, p *hosted) {
	c.apply(g, "class.yaml", upgradeTo)
	c.provision(g, p, "second")
	g.Expect(c.condition(g, "first", clusterv1.AvailableCondition)).To(HavePrefix("True"))
	for _, count := range []int32{2, 1} {
		c.patch(g, c.cluster(g, "second"), `{"spec": {"topology": {"controlPlane": {"replicas": %d}}}}`, count)
		p.awaitAPIServers(g, count)
		g.Eventually(c.cluster).WithArguments("second").Should(HaveField("Status.ControlPlane", And(
			HaveField("AvailableReplicas", HaveValue(Equal(count))), HaveField("UpToDateReplicas", HaveValue(Equal(count))))))
	}
	g.Expect(c.condition(g, "second", clusterv1.ClusterTopologyReconciledCondition)).To(HavePrefix("True"))
}

// delete returns once the Cluster, and all that it had in its namespace, has gone.
func (c *clusters) delete(g *WithT, p *hosted, name string) {
	c.focus(g, p, name)
	cluster := c.cluster(g, name)
	g.Expect(kube.Delete(c.ctx, cluster)).To(Succeed())
	g.Eventually(kube.Get).WithArguments(c.ctx, client.ObjectKeyFromObject(cluster), cluster).Should(beNotFound)
	g.Eventually((&hosted{ctx: c.ctx, ns: c.ns}).names).ShouldNot(ContainElement(ContainSubstring(name)))
}

func (c *clusters) retains(g *WithT, p *hosted) {
	c.delete(g, p, "first")
	g.Eventually(p.names).Should(And(
		HaveEach(MatchRegexp(`^(PersistentVolumeClaim|Secret|ConfigMap)/`)),
		ContainElements("PersistentVolumeClaim/data-etcd-0", "Secret/root-ca", "ConfigMap/shardplane-record")))
	g.Expect(kube.Delete(c.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.ns}})).To(Succeed())
}

func (c *clusters) followsRotation(g *WithT, p *hosted) {
	c.focus(g, p, "second")
	old := c.api(g, "second")
	for _, flag := range []string{"--authority=root-ca", "--confirm"} {
		g.Expect(p.command("rotate", flag)).Error().NotTo(HaveOccurred())
		g.Eventually(func(g Gomega) error { return configMaps.write(c.ctx, c.api(g, "second"), "after"+flag[:9]) }, 20*time.Second).Should(Succeed())
	}
	g.Expect(configMaps.write(c.ctx, old, "refused")).NotTo(Succeed())
	g.Eventually(func(g Gomega) map[string][]byte {
		var ca corev1.Secret
		c.get(g, "second-ca", &ca)
		return ca.Data
	}, 20*time.Second).Should(Equal(map[string][]byte{"tls.crt": p.secretData(g, "root-ca", "ca.crt"), "tls.key": p.secretData(g, "root-ca", "ca.key")}))
	g.Eventually(c.condition).WithArguments("second", clusterv1.ClusterRemoteConnectionProbeCondition).MustPassRepeatedly(15).Should(HavePrefix("True"))
}

func (c *clusters) wipes(g *WithT, p *hosted) {
	c.delete(g, p, "second")
	g.Eventually(kube.Get).WithArguments(c.ctx, client.ObjectKey{Name: p.ns}, &corev1.Namespace{}).Should(beNotFound)
}
