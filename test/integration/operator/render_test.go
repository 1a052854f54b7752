package operator

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	cpo "github.com/shardplane/shardplane/control-plane-operator"
	"github.com/shardplane/shardplane/internal/plane/manifest"
)

// awkwardNames come close to other objects' names, or read as something else than text in YAML.
var awkwardNames = []string{
	"controller", "client", "discovery", "metrics", "0", "0-0", "server", "peer", "root-client", "metrics-client", "client-0", "true", "1e3",
	strings.Repeat("a", 47), strings.Repeat("a", 48), strings.Repeat("a", 47) + "b", strings.Repeat("a", 28) + strings.Repeat("-", 19) + "a",
}

var someKinds = []string{"events", "pods", "secrets", "configmaps", "nodes", "services", "endpoints", "namespaces", "serviceaccounts", "limitranges"}

// anyPlane draws specs of which some are invalid, so that validation has to tell them apart.
var anyPlane = rapid.Custom(func(t *rapid.T) *v1alpha1.HostedControlPlane {
	// Mostly good values, or hardly any spec would be valid.
	pick := func(good []string, doubtful ...string) string {
		if rapid.IntRange(0, 39).Draw(t, "") == 20 {
			good = append(doubtful, good...)
		}
		return rapid.SampledFrom(good).Draw(t, "")
	}
	text := func() string {
		return pick([]string{"a", "no", "0", "1.10", "null"}, "a b", "{{.}}", "$(X)", strings.Repeat("x", 64))
	}
	placement := func() *v1alpha1.EtcdScheduling {
		return &v1alpha1.EtcdScheduling{
			NodeSelector: map[string]string{text(): text()},
			Tolerations:  []corev1.Toleration{{Key: text(), Value: text(), Effect: corev1.TaintEffect(pick([]string{"", "NoExecute"}, "Never"))}},
		}
	}
	settings := func() *v1alpha1.PodSettings {
		if rapid.IntRange(0, 2).Draw(t, "settings") != 1 {
			return nil
		}
		s := merging(fmt.Appendf(nil, `{"spec": {"volumes": [{"name": %q, "emptyDir": {}}]}}`, pick([]string{"a", "0"}, "data", "pki", "A")))
		s.Labels, s.Annotations = map[string]string{text(): text()}, map[string]string{text(): pick([]string{"{{.}}", " a\n", "$(X)", "yes"})}
		s.PriorityClassName = pick([]string{"", "shardplane-etcd"}, "Not Valid")
		s.Resources = &corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(pick([]string{"1Gi", "1e9", "1.5G", "400Gi"}, "-1", "1"))},
			Limits:   corev1.ResourceList{corev1.ResourceName(pick([]string{"cpu"}, "memory", "gpu")): resource.MustParse(pick([]string{"2", "1500m"}, "1n"))},
		}
		return s
	}
	hcp := planeWithShards(rapid.SliceOfNDistinct(
		rapid.OneOf(rapid.SampledFrom(awkwardNames), rapid.StringMatching(`[a-z0-9]([-a-z0-9]{0,46}[a-z0-9])?`)), 0, 4, rapid.ID).Draw(t, "shards"))
	hcp.Name = pick([]string{"demo", "0", "etcd", "shardplane", "a.b", strings.Repeat("p", 63)}, strings.Repeat("p", 64))
	spec, managed, own := &hcp.Spec, hcp.Spec.Etcd.Managed, placement()
	spec.ControllerAvailabilityPolicy = v1alpha1.AvailabilityPolicy(pick([]string{"SingleReplica", "HighlyAvailable"}))
	spec.NodeSelector, spec.Tolerations, managed.Scheduling = own.NodeSelector, own.Tolerations, placement()
	spec.Components, managed.Pods = v1alpha1.Components{Etcd: settings(), KubeAPIServer: settings(), KubeControllerManager: settings()}, settings()
	spec.Images.Mirror = pick([]string{"", "mirror.example:5000/k8s"}, " padded ")
	managed.Storage.PersistentVolume = &v1alpha1.EtcdPersistentVolume{
		Size:             new(resource.MustParse(pick([]string{"8Gi", "1.5Gi", "10G", "1e9", "300000000500m"}, "0", "-1Gi"))),
		StorageClassName: new(pick([]string{"", "fast", "1"}, "Not Valid")),
	}
	for i := range managed.Shards {
		s := &managed.Shards[i]
		s.Replicas, s.Scheduling = rapid.SampledFrom([]int32{1, 3}).Draw(t, "replicas"), placement()
		s.Pods = settings()
		s.Storage = &v1alpha1.ShardStorage{Type: v1alpha1.StorageType(pick([]string{"PersistentVolume", "EmptyDir"}))}
	}
	return hcp
})

func planeWithShards(names []string) *v1alpha1.HostedControlPlane {
	managed := &v1alpha1.ManagedEtcdSpec{Storage: v1alpha1.ManagedEtcdStorage{Type: v1alpha1.PersistentVolume}}
	for i, name := range names {
		managed.Shards = append(managed.Shards, v1alpha1.ManagedEtcdShard{Name: name, Replicas: 3, Resources: []v1alpha1.ShardResource{{Resource: someKinds[i]}}})
	}
	hcp := &v1alpha1.HostedControlPlane{Spec: v1alpha1.HostedControlPlaneSpec{Etcd: v1alpha1.EtcdSpec{ManagementType: v1alpha1.Managed, Managed: managed}}}
	hcp.APIVersion, hcp.Kind, hcp.Name = v1alpha1.GroupVersion.String(), v1alpha1.Kind, "demo"
	return hcp
}

func TestWhatValidatesRendersObjectsThatAreAccepted(t *testing.T) {
	installMonitoringCRDs(t)
	n := newTenant(t, "minimal.yaml")
	n.Expect(n.validAndAccepted(planeWithShards(awkwardNames[:10]))).To(BeTrue())
	n.Expect(n.validAndAccepted(planeWithShards(awkwardNames[len(awkwardNames)-10:]))).To(BeTrue())
	const seeds = 60
	var valid int
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			if n.WithT = NewWithT(t); n.validAndAccepted(anyPlane.Example(seed)) {
				valid++
			}
		})
	}
	NewWithT(t).Expect(valid).To(And(BeNumerically(">", seeds/2), BeNumerically("<", seeds)))
}

// validAndAccepted reports whether hcp validates, and fails the test if it does and the server refuses any part of it.
func (n *tenant) validAndAccepted(hcp *v1alpha1.HostedControlPlane) bool {
	hcp.Namespace = n.ns
	written, err := json.Marshal(hcp)
	n.Expect(err).NotTo(HaveOccurred())
	file, err := manifest.Read(bytes.NewReader(written), "plane", cpo.CheckPodSettings)
	if err != nil {
		return false
	}
	var rendered, again bytes.Buffer
	n.Expect(cpo.Render(&rendered, file.Plane)).To(Succeed())
	n.Expect(cpo.Render(&again, file.Plane)).To(Succeed())
	n.Expect(bytes.Equal(rendered.Bytes(), again.Bytes())).To(BeTrue(), "the same spec gave other bytes")
	n.Expect(rendered.String()).NotTo(Or(ContainSubstring("PRIVATE KEY"), ContainSubstring("cluster.local")))
	objects, err := decode(&rendered)
	n.Expect(err).NotTo(HaveOccurred())

	seen := sets.New[string]()
	for _, rendered := range objects {
		for _, object := range append(n.offspring(rendered), rendered) {
			name := object.GetObjectKind().GroupVersionKind().Kind + "/" + object.GetName()
			n.Expect(seen).NotTo(HaveKey(name))
			seen.Insert(name)
			n.Eventually(func() error {
				err := kube.Create(n.ctx, object, client.DryRunAll, client.FieldValidation("Strict"))
				if err != nil && !meta.IsNoMatchError(err) { // the CRDs were installed a moment ago
					return StopTrying(name + " of " + string(written)).Wrap(err)
				}
				return err
			}).Should(Succeed())
		}
	}
	return true
}

// offspring are the pods and claims that Kubernetes would make for a workload. The server checks
// more in them than in their templates.
func (n *tenant) offspring(object *unstructured.Unstructured) (children []client.Object) {
	if kind := object.GetKind(); kind != "StatefulSet" && kind != "Deployment" {
		return nil
	}
	var set appsv1.StatefulSet // it has all that is needed of a Deployment too
	n.Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &set)).To(Succeed())
	for i := range *set.Spec.Replicas {
		pod := &corev1.Pod{ObjectMeta: n.meta(fmt.Sprintf("%s-%d", set.Name, i)), Spec: *set.Spec.Template.Spec.DeepCopy()}
		pod.Kind, pod.Spec.Hostname, pod.Spec.Subdomain, pod.Labels = "Pod", pod.Name, set.Spec.ServiceName, maps.Clone(set.Spec.Template.Labels)
		pod.Annotations = set.Spec.Template.Annotations
		pod.Spec.ServiceAccountName = cmp.Or(pod.Spec.ServiceAccountName, "default") // as the admission that is off here would
		pod.Labels[appsv1.StatefulSetRevisionLabel] = set.Name + "-0123456789"
		for _, claim := range slices.Clone(set.Spec.VolumeClaimTemplates) {
			source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + pod.Name}
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source}})
			claim.Namespace, claim.Name = n.ns, source.ClaimName
			children = append(children, claim.DeepCopy())
		}
		children = append(children, pod)
	}
	return children
}
