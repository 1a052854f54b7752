package provider

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	controlplanev1 "github.com/shardplane/shardplane/api/clusterapi/v1alpha1"
	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane/record"
)

func TestProvider(t *testing.T) {
	kube := start(t)
	for namespace, test := range map[string]func(*tenant){
		"any-infrastructure":  needsNothingOfTheInfrastructure,
		"initialized":         isInitializedOnlyOnceItServes,
		"endpoint":            tellsOfAClusterWithAnotherEndpoint,
		"versions":            reportsTheVersionsThatRun,
		"schema":              refusesWhatAPlaneWould,
		"renewal":             followsRenewalsAndANewAuthority,
		"foreign-secret":      overwritesNoSecretOfOthers,
		"problems":            showsThePlanesProblems,
		"secrets":             copiesTheListedSecrets,
		"own-edits":           keepsWhatOthersAddToThePlane,
		"networks":            takesTheClustersRanges,
		"moved-away":          keepsThePlaneOfAClusterThatWasMoved,
		"pause":               leavesThePlaneAloneWhilePaused,
		"moved":               startsNoEmptyPlaneForACopy,
		"last-minute-policy":  passesOnThePolicyBeforeItDeletes,
		"namespace-with-data": keepsANamespaceThatHasData,
	} {
		t.Run(namespace, func(t *testing.T) { test(newTenant(t, kube, namespace, "demo")) })
	}
	t.Run("names", func(t *testing.T) {
		long, seen := strings.Repeat("x", 62), map[string]bool{}
		for _, key := range [][2]string{{"a-b", "c"}, {"a", "b-c"}, {"a", "b.c"}, {long, long + "1"}, {long, long + "2"}} {
			n := newTenant(t, kube, key[0], key[1])
			n.create(n.wanted())
			n.Eventually(n.available).Should(HavePrefix("False WaitingForOperator"))
			n.Expect(seen).NotTo(HaveKey(n.plane(n).Namespace))
			seen[n.plane(n).Namespace] = true
		}
	})
}

var beGone = Satisfy(apierrors.IsNotFound)

func needsNothingOfTheInfrastructure(n *tenant) {
	n.serving()
	before := n.plane(n)
	n.Expect(before.Labels).To(Equal(map[string]string{v1alpha1.WaveLabel: "1", clusterv1.ClusterNameLabel: "demo", "shardplane.io/cluster-namespace": n.key.Namespace}))
	n.Expect(n.controlPlane(n).Status.ExternalManagedControlPlane).To(BeTrue())

	n.edit(func(c *controlplanev1.ShardplaneControlPlane) { c.Spec.Replicas = new(int32(5)) })
	n.Eventually(n.plane).Should(HaveField("Spec.Components.KubeAPIServer", HaveValue(HaveField("Replicas", HaveValue(BeEquivalentTo(5))))))
	n.Eventually(n.condition).WithArguments(clusterv1.ScalingUpCondition).Should(Equal("True ScalingUp: 3 of 5 apiservers are ready"))
	n.edit(func(c *controlplanev1.ShardplaneControlPlane) { c.Spec.Replicas = new(int32(1)) })
	n.Eventually(n.condition).WithArguments(clusterv1.ScalingDownCondition).Should(HavePrefix("True"))
}

func isInitializedOnlyOnceItServes(n *tenant) {
	notYet := And(HaveField("Status.Initialization.ControlPlaneInitialized", false), HaveField("Spec.ControlPlaneEndpoint", BeZero()), HaveField("Status.Versions", BeEmpty()))
	n.create(n.wanted())
	n.issueKeys(time.Now())
	n.runs(v1alpha1.VersionCount{Version: "v1.33.4", Replicas: 3})
	n.say(v1alpha1.ConditionAvailable, metav1.ConditionFalse, "Starting", "etcd")
	n.Eventually(n.available).Should(Equal("False Starting: etcd"))
	n.Expect(n.controlPlane(n)).To(notYet)

	n.say(v1alpha1.ConditionExposed, metav1.ConditionFalse, v1alpha1.ReasonPublishing, "no certificate")
	n.say(v1alpha1.ConditionAvailable, metav1.ConditionTrue, "AsExpected", "")
	n.Eventually(n.available).Should(Equal("False Publishing: no certificate"))
	n.Expect(n.controlPlane(n)).To(notYet)

	n.say(v1alpha1.ConditionExposed, metav1.ConditionTrue, "AsExpected", "")
	n.Eventually(n.available).Should(HavePrefix("True"))
	n.say(v1alpha1.ConditionAvailable, metav1.ConditionFalse, "EtcdWaitingForQuorum", "down")
	n.Eventually(n.available).Should(HavePrefix("False"))
	n.Expect(n.controlPlane(n).Status.Initialization.ControlPlaneInitialized).To(BeTrue())
}

func tellsOfAClusterWithAnotherEndpoint(n *tenant) {
	n.serving()
	n.Expect(n.controlPlane(n).Spec.ControlPlaneEndpoint).To(Equal(clusterv1.APIEndpoint{Host: "api.example.com", Port: 443}), "the Ingress's, and not the Service's")
	edit(n, n.key, &clusterv1.Cluster{}, func(c *clusterv1.Cluster) {
		c.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{Host: "balancer.example.com", Port: 6443}
	})
	n.Eventually(n.available).Should(HavePrefix("False EndpointMismatch: machines are sent to balancer.example.com:6443"))
	n.edit(func(c *controlplanev1.ShardplaneControlPlane) {
		c.Spec.Plane.Exposure.ExtraNames = []string{"balancer.example.com"}
	})
	n.Eventually(n.available).Should(HavePrefix("True"))
}

func reportsTheVersionsThatRun(n *tenant) {
	const from, to = "v1.33.4", "v1.34.3"
	expect := func(upToDate int32, versions ...clusterv1.StatusVersion) {
		n.Eventually(n.controlPlane).Should(HaveField("Status", And(HaveField("Versions", versions), HaveField("UpToDateReplicas", upToDate))))
	}
	n.serving()
	n.edit(func(c *controlplanev1.ShardplaneControlPlane) { c.Spec.Version = to })
	n.Eventually(n.condition).WithArguments(clusterv1.RollingOutCondition).Should(HavePrefix("True"))
	expect(0, clusterv1.StatusVersion{Version: from, Replicas: 3})

	n.report(func(s *v1alpha1.HostedControlPlaneStatus) {
		s.Upgrade = &v1alpha1.UpgradeStatus{From: from, To: to, Phase: v1alpha1.UpgradeControllers}
	})
	n.runs(v1alpha1.VersionCount{Version: from, Replicas: 2}, v1alpha1.VersionCount{Version: to, Replicas: 1})
	expect(1, clusterv1.StatusVersion{Version: from, Replicas: 2}, clusterv1.StatusVersion{Version: to, Replicas: 1})
	n.runs(v1alpha1.VersionCount{Version: to, Replicas: 3})
	expect(3, clusterv1.StatusVersion{Version: from}, clusterv1.StatusVersion{Version: to, Replicas: 3})
	n.report(func(s *v1alpha1.HostedControlPlaneStatus) { s.Upgrade = nil })
	expect(3, clusterv1.StatusVersion{Version: to, Replicas: 3})
	n.Eventually(n.condition).WithArguments(clusterv1.RollingOutCondition).Should(HavePrefix("False"))
}

func refusesWhatAPlaneWould(n *tenant) {
	type spec = controlplanev1.ShardplaneControlPlaneSpec
	for refusal, change := range map[string]func(*spec){
		"spec.version":             func(s *spec) { s.Version = "v1.34.3+ours.1" },
		"takes no version":         func(s *spec) { s.Plane.Version = "v1.34.3" },
		"set spec.replicas":        func(s *spec) { s.Plane.Components.KubeAPIServer = &v1alpha1.PodSettings{Replicas: new(int32(2))} },
		"needs plane.exposure":     func(s *spec) { s.Plane.Exposure = nil },
		"spec.plane.exposure.host": func(s *spec) { s.Plane.Exposure.Host = "" },
	} {
		c := n.wanted()
		change(&c.Spec)
		n.Expect(n.kube.Create(n.ctx, c)).To(MatchError(ContainSubstring(refusal)))
	}
}

func followsRenewalsAndANewAuthority(n *tenant) {
	follows := func(set credentials.Set) {
		n.Eventually(n.secret).WithArguments(n.key.Namespace, "demo-kubeconfig").Should(And(
			HaveField("Type", clusterv1.ClusterSecretType), HaveField("Labels", HaveKeyWithValue(clusterv1.ClusterNameLabel, "demo")),
			HaveField("Data", HaveKeyWithValue("value", set["admin-kubeconfig"]["kubeconfig"]))))
		n.Eventually(n.secret).WithArguments(n.key.Namespace, "demo-ca").
			Should(HaveField("Data", map[string][]byte{"tls.crt": set["root-ca"]["ca.crt"], "tls.key": set["root-ca"]["ca.key"]}))
	}
	n.SetDefaultEventuallyTimeout(30 * time.Second) // sooner than a resync
	n.serving()
	first := n.issueKeys(time.Now())
	follows(first)
	renewed := n.issueKeys(time.Now().AddDate(0, 9, 0))
	n.Expect(renewed["admin-kubeconfig"]).NotTo(Equal(first["admin-kubeconfig"]))
	follows(renewed)

	n.Expect(n.kube.DeleteAllOf(n.ctx, &corev1.Secret{}, client.InNamespace(n.plane(n).Namespace))).To(Succeed())
	rotated := n.issueKeys(time.Now().AddDate(0, 10, 0))
	n.Expect(rotated["root-ca"]).NotTo(Equal(first["root-ca"]))
	follows(rotated)
}

func overwritesNoSecretOfOthers(n *tenant) {
	theirs := map[string][]byte{"tls.key": []byte("the only copy")}
	n.Expect(n.kube.Create(n.ctx, &corev1.Secret{ObjectMeta: n.meta("demo-ca"), Data: theirs})).To(Succeed())
	n.create(n.wanted())
	n.issueKeys(time.Now())
	n.Eventually(n.available).Should(ContainSubstring("the Secret demo-ca: it was made by someone else"))
	n.Expect(n.secret(n, n.key.Namespace, "demo-ca").Data).To(Equal(theirs))
}

func showsThePlanesProblems(n *tenant) {
	n.serving()
	n.say(v1alpha1.ConditionDegraded, metav1.ConditionTrue, "QuotaExceeded", "shard leases is full")
	n.Eventually(n.available).Should(Equal("True Available: shard leases is full"))
	n.Expect(n.condition(n, v1alpha1.ConditionDegraded)).To(HavePrefix("True QuotaExceeded"))
	n.edit(func(c *controlplanev1.ShardplaneControlPlane) { c.Spec.Version = "v1.36.0" })
	n.Eventually(n.available).Should(ContainSubstring("cannot skip a minor version"))
}

func copiesTheListedSecrets(n *tenant) {
	c := n.wanted()
	c.Spec.Secrets = []string{"store"}
	n.create(c)
	n.Eventually(n.available).Should(ContainSubstring("the Secret store: spec.secrets lists it"))
	n.Expect(n.controlPlane(n).Status.Plane).To(BeZero())
	for _, name := range []string{"store", "root-ca"} {
		n.Expect(n.kube.Create(n.ctx, &corev1.Secret{ObjectMeta: n.meta(name), StringData: map[string]string{"key": "mine"}})).To(Succeed())
	}
	keys := n.issueKeys(time.Now())
	home := n.plane(n).Namespace
	n.Expect(n.secret(n, home, "store").Data).To(HaveKeyWithValue("key", []byte("mine")))

	n.edit(func(c *controlplanev1.ShardplaneControlPlane) { c.Spec.Secrets = []string{"root-ca"} })
	n.Eventually(n.available).Should(ContainSubstring("the Secret root-ca: the plane has one of that name"))
	n.Expect(n.secret(n, home, "root-ca").Data).To(HaveKeyWithValue("ca.key", keys["root-ca"]["ca.key"]))
	n.Expect(n.kube.Get(n.ctx, client.ObjectKey{Namespace: home, Name: "store"}, &corev1.Secret{})).To(beGone)
}

func leavesThePlaneAloneWhilePaused(n *tenant) {
	n.serving()
	before := n.plane(n)
	n.edit(func(c *controlplanev1.ShardplaneControlPlane) {
		c.Annotations[clusterv1.PausedAnnotation], c.Spec.Replicas = "", new(int32(2))
	})
	n.Eventually(n.condition).WithArguments(clusterv1.PausedCondition).Should(HavePrefix("True"))
	n.Consistently(n.plane).Should(Equal(before))

	// As clusterctl move does at the source.
	edit(n, n.key, &clusterv1.Cluster{}, func(c *clusterv1.Cluster) { c.Spec.Paused = new(true) })
	n.Expect(n.kube.Delete(n.ctx, n.controlPlane(n))).To(Succeed())
	n.edit(func(c *controlplanev1.ShardplaneControlPlane) { delete(c.Annotations, clusterv1.PausedAnnotation) })
	n.Consistently(n.plane).Should(Equal(before))
}

func startsNoEmptyPlaneForACopy(n *tenant) {
	n.serving()
	edit(n, client.ObjectKeyFromObject(n.plane(n)), &v1alpha1.HostedControlPlane{}, func(hcp *v1alpha1.HostedControlPlane) {
		hcp.Annotations[kubestore.DataAnnotation] = "ITS-DATA"
	})
	n.Eventually(n.controlPlane).Should(HaveField("Annotations", And(
		HaveKeyWithValue(kubestore.DataAnnotation, "ITS-DATA"), HaveKey("clusterctl.cluster.x-k8s.io/block-move"))))

	// A restore that is left in the spec would bring back old data.
	there := *n
	there.key.Name = "copy"
	c := there.wanted()
	c.Annotations, c.Spec.Plane.Restore = n.controlPlane(n).Annotations, &v1alpha1.Restore{From: "s3://backups/demo"}
	there.create(c)
	n.Eventually(there.plane).Should(HaveField("Annotations", HaveKeyWithValue(kubestore.DataAnnotation, "ITS-DATA")), "with which the operator refuses to start")
}

// As clusterctl move leaves it for a moment: deleted, with its finalizer, and without its Cluster.
func keepsThePlaneOfAClusterThatWasMoved(n *tenant) {
	n.serving()
	before := n.plane(n)
	n.edit(func(c *controlplanev1.ShardplaneControlPlane) {
		c.Annotations = map[string]string{"clusterctl.cluster.x-k8s.io/delete-for-move": ""}
	})
	n.Expect(n.kube.Delete(n.ctx, &clusterv1.Cluster{ObjectMeta: n.meta(n.key.Name)})).To(Succeed())
	n.Expect(n.kube.Delete(n.ctx, n.controlPlane(n))).To(Succeed())
	n.Eventually(n.condition).WithArguments(clusterv1.DeletingCondition).Should(HavePrefix("True"))
	n.Consistently(n.plane).Should(Equal(before))
}

func keepsWhatOthersAddToThePlane(n *tenant) {
	n.serving()
	n.edit(func(c *controlplanev1.ShardplaneControlPlane) {
		c.Spec.Plane.NodeSelector = map[string]string{"pool": "a"}
	})
	n.Eventually(n.plane).Should(HaveField("Spec.NodeSelector", HaveKey("pool")))
	edit(n, client.ObjectKeyFromObject(n.plane(n)), &v1alpha1.HostedControlPlane{}, func(hcp *v1alpha1.HostedControlPlane) {
		hcp.Labels["mandatory"], hcp.Spec.PausedUntil, hcp.Spec.NodeSelector["pool"] = "true", "true", "b"
	})
	n.Eventually(n.plane).Should(HaveField("Spec.NodeSelector", HaveKeyWithValue("pool", "a")))
	n.edit(func(c *controlplanev1.ShardplaneControlPlane) { c.Spec.Plane.NodeSelector = nil })
	n.Eventually(n.plane).Should(HaveField("Spec.NodeSelector", BeEmpty()))
	n.Expect(n.plane(n)).To(And(HaveField("Labels", HaveKey("mandatory")), HaveField("Spec.PausedUntil", "true")))

	before := requests(n, "PATCH")
	n.say(v1alpha1.ConditionReady, metav1.ConditionFalse, "AwaitingAddress", "the balancer has lost its address")
	n.Eventually(n.available).Should(HaveSuffix("the balancer has lost its address"))
	n.Expect(requests(n, "PATCH")).To(Equal(before), "a pass that changes nothing")
}

func takesTheClustersRanges(n *tenant) {
	n.networks = clusterv1.ClusterNetwork{
		Services: clusterv1.NetworkRanges{CIDRBlocks: []string{"10.128.0.0/12"}}, Pods: clusterv1.NetworkRanges{CIDRBlocks: []string{"192.168.0.0/16"}},
	}
	c := n.wanted()
	c.Spec.Plane.Networking.ClusterNetwork = []v1alpha1.ClusterNetworkEntry{{CIDR: "10.244.0.0/16"}}
	n.create(c)
	n.Eventually(n.available).Should(ContainSubstring("clusterNetwork.pods is [192.168.0.0/16], and plane.networking has [10.244.0.0/16]"))
	n.Expect(n.controlPlane(n).Status.Plane).To(BeZero())

	edit(n, n.key, &clusterv1.Cluster{}, func(c *clusterv1.Cluster) { c.Spec.ClusterNetwork.Pods.CIDRBlocks[0] = "10.244.0.0/16" })
	n.Eventually(n.plane).Should(HaveField("Spec.Networking.ServiceNetwork", HaveExactElements(HaveField("CIDR", "10.128.0.0/12"))))

	other := *n
	other.key.Name = "other"
	other.create(other.wanted())
	n.Eventually(other.plane).Should(HaveField("Spec.Networking.ClusterNetwork", HaveExactElements(HaveField("CIDR", "192.168.0.0/16"))))
}

func (n *tenant) namespace(g Gomega, name string) *corev1.Namespace {
	namespace := &corev1.Namespace{}
	g.Expect(n.kube.Get(n.ctx, client.ObjectKey{Name: name}, namespace)).To(Succeed())
	return namespace
}

func (n *tenant) awaitDeletion() {
	n.Eventually(n.kube.Get).WithArguments(n.ctx, n.key, &controlplanev1.ShardplaneControlPlane{}).Should(beGone)
}

func passesOnThePolicyBeforeItDeletes(n *tenant) {
	c := n.wanted()
	c.Spec.Plane.DeletionPolicy = v1alpha1.DeleteData
	n.create(c)
	n.Eventually(n.plane).ShouldNot(BeNil())
	at := client.ObjectKeyFromObject(n.plane(n))
	hold := func(finalizers ...string) {
		edit(n, at, &v1alpha1.HostedControlPlane{}, func(hcp *v1alpha1.HostedControlPlane) { hcp.Finalizers = finalizers })
	}
	hold("shardplane.io/cleanup")
	n.edit(func(c *controlplanev1.ShardplaneControlPlane) {
		c.Spec.Version, c.Spec.Plane.DeletionPolicy = "v1.36.0", v1alpha1.RetainData
	})
	n.Expect(n.kube.Delete(n.ctx, c)).To(Succeed())
	n.Eventually(n.plane).Should(HaveField("DeletionTimestamp", Not(BeNil())))
	n.Expect(n.plane(n).Spec.DeletionPolicy).To(Equal(v1alpha1.RetainData))
	hold()
	n.awaitDeletion()
	n.Expect(n.namespace(n, at.Namespace).DeletionTimestamp).NotTo(BeNil(), "nothing was left in it")
}

// As when the operator has refused this plane, because an earlier one has left its data.
func keepsANamespaceThatHasData(n *tenant) {
	c := n.wanted()
	c.Spec.Plane.DeletionPolicy = v1alpha1.DeleteData
	n.create(c)
	n.Eventually(n.plane).ShouldNot(BeNil())
	home := n.plane(n).Namespace
	n.Expect(n.kube.Create(n.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: record.ConfigMapName}})).To(Succeed())
	n.Expect(n.kube.Delete(n.ctx, c)).To(Succeed())
	n.awaitDeletion()
	n.Expect(n.namespace(n, home).DeletionTimestamp).To(BeNil())
}

func TestTheMetadataHasEverySeriesUpToTheReleases(t *testing.T) {
	files, err := ClusterctlFiles("v1.2.3", "image")
	NewWithT(t).Expect(string(files["metadata.yaml"]), err).To(MatchRegexp(`(?s)major: 1, minor: 0,.*minor: 1,.*minor: 2, contract: v1beta2}\n$`))
}
