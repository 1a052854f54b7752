package components

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/internal/kube/memberpod"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/manifest"
	"github.com/shardplane/shardplane/internal/plane/record"
)

func podsExample(g Gomega) (*v1alpha1.HostedControlPlane, *record.Record) {
	file, err := manifest.ReadFile("../../../examples/pods.yaml", nil)
	g.Expect(err).NotTo(HaveOccurred())
	return file.Plane, record.New(record.Owner{}, &file.Plane.Spec, time.Time{})
}

// podTemplates returns them by the name of their workload.
func podTemplates(g Gomega, hcp *v1alpha1.HostedControlPlane, rec *record.Record) map[string]corev1.PodTemplateSpec {
	p, errs := Resolve(hcp, rec)
	g.Expect(errs).To(BeEmpty())
	plan, _, err := Build(Input{Scheme: checkScheme(), Plane: p, Fleet: pod.Fleet{ToolsImage: "tools"}})
	g.Expect(err).NotTo(HaveOccurred())
	found := map[string]corev1.PodTemplateSpec{}
	for _, o := range plan.Objects() {
		switch o := o.(type) {
		case *appsv1.StatefulSet:
			found[o.Name] = o.Spec.Template
		case *appsv1.Deployment:
			found[o.Name] = o.Spec.Template
		}
	}
	return found
}

func TestSettingsReachOnlyTheirOwnPods(t *testing.T) {
	g := NewWithT(t)
	hcp, rec := podsExample(g)
	got := podTemplates(g, hcp, rec)
	g.Expect(got["etcd"].Labels).To(HaveKeyWithValue("team", "storage"))
	g.Expect(got["etcd"].Spec.Containers[0].Resources.Requests.Cpu().String()).To(Equal("200m"))
	g.Expect(got["etcd-events"].Labels).To(HaveKeyWithValue("team", "observability"))
	g.Expect(got["etcd-events"].Spec.Containers[0].Resources.Requests.Cpu().String()).To(Equal("500m"))
	api := got["kube-apiserver-1"]
	g.Expect(api.Annotations).To(HaveKeyWithValue("example.com/on-call", "platform"))
	g.Expect(api.Spec.PriorityClassName).To(Equal("shardplane-etcd"))
	g.Expect(api.Spec.Containers).To(HaveExactElements(HaveField("Name", "kube-apiserver"), HaveField("Name", "agent")))
	g.Expect(api.Spec.Volumes).To(HaveExactElements(HaveField("Name", "pki"), HaveField("Name", "scratch")))
	g.Expect(got["kube-scheduler"].Spec.Containers[0].Env).To(ConsistOf(HaveField("Name", "GOGC")))

	hcp.Spec.Components = v1alpha1.Components{KubeControllerManager: &v1alpha1.PodSettings{
		Patches: []v1alpha1.PodPatch{{StrategicMerge: &runtime.RawExtension{Raw: []byte("{}")}}},
	}}
	plain := podTemplates(g, hcp, rec)
	g.Expect(plain["kube-controller-manager"]).To(BeComparableTo(got["kube-controller-manager"]), "a patch that changes nothing restarts nothing")
	g.Expect(pod.HashOf(new(plain["etcd"]))).NotTo(Equal(pod.HashOf(new(got["etcd"]))), "settings are part of what is rolled out")
}

func TestSettingsOfOccasionalPodsAreJudgedAtOnce(t *testing.T) {
	g := NewWithT(t)
	hcp, _ := podsExample(g)
	bad := &v1alpha1.PodSettings{Labels: map[string]string{"shardplane.io/errand": "mine"}}
	hcp.Spec.Components = v1alpha1.Components{Backup: bad, Restore: bad, Mover: bad}
	g.Expect(CheckSettings(plane.Draft(hcp))).To(ConsistOf(
		HaveField("Field", HavePrefix("spec.components.backup.labels")),
		HaveField("Field", HavePrefix("spec.components.restore.labels")),
		HaveField("Field", HavePrefix("spec.components.mover.labels"))))

	for patch, want := range map[string]string{
		`{"json": [{"op": "add", "path": "/spec/volumes/-", "value": {"name": "a", "emptyDir": {}}}]}`: "/spec/volumes",
		`{"strategicMerge": {"spec": {"containers": [{"name": "proxy", "image": "a"}]}}}`:              "keep the Job from ending",
	} {
		hcp.Spec.Components = v1alpha1.Components{Backup: &v1alpha1.PodSettings{Patches: make([]v1alpha1.PodPatch, 1)}}
		g.Expect(json.Unmarshal([]byte(patch), &hcp.Spec.Components.Backup.Patches[0])).To(Succeed())
		g.Expect(CheckSettings(plane.Draft(hcp)).ToAggregate()).To(MatchError(ContainSubstring(want)))
	}
}

func TestMemoryLimitCoversTheVolumeThatAShardHasNow(t *testing.T) {
	g := NewWithT(t)
	hcp, rec := podsExample(g)
	events := &hcp.Spec.Etcd.Managed.Shards[0]
	limit := func() string {
		return podTemplates(g, hcp, rec)["etcd-events"].Spec.Containers[0].Resources.Limits.Memory().String()
	}
	g.Expect(limit()).To(Equal("1536Mi"))
	events.Pods.Resources.Requests[corev1.ResourceMemory] = resource.MustParse("10Gi")
	g.Expect(limit()).To(Equal("10Gi"), "a limit is never below the request")

	events.Storage.Type = v1alpha1.PersistentVolume
	events.Pods.Resources = &corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")}}
	g.Expect(limit()).To(Equal("1536Mi"), "the record still has the shard in memory")
	rec.Shard("events").Storage.Type = v1alpha1.PersistentVolume
	g.Expect(limit()).To(Equal("1Gi"))

	events.Storage.Type = v1alpha1.EmptyDir
	_, errs := Resolve(hcp, rec)
	g.Expect(errs.ToAggregate()).To(MatchError(ContainSubstring("does not cover the volume")), "before the shard gets there")
}

// No added label can bring a pod under another component's selector, as long as all their keys are reserved.
func TestEveryKeyThatSelectsPodsIsReserved(t *testing.T) {
	g := NewWithT(t)
	hcp, rec := podsExample(g)
	hcp.Spec.ControllerAvailabilityPolicy = v1alpha1.HighlyAvailable
	rec.Shards[0].Replicas, rec.Shards[0].ShrinkingSince = 3, time.Now()
	p, _ := plane.Resolve(hcp, rec)
	plan, _, err := Build(Input{Scheme: checkScheme(), Plane: p})
	g.Expect(err).NotTo(HaveOccurred())
	labels := map[string]string{}
	add := func(selector map[string]string) {
		for key := range selector {
			labels[key] = "other"
		}
	}
	for _, o := range plan.Objects() {
		switch o := o.(type) {
		case *corev1.Service:
			add(o.Spec.Selector)
		case *policyv1.PodDisruptionBudget:
			add(o.Spec.Selector.MatchLabels)
		case *networkingv1.NetworkPolicy:
			add(o.Spec.PodSelector.MatchLabels)
		case *appsv1.StatefulSet:
			add(o.Spec.Selector.MatchLabels)
		}
	}
	g.Expect(len(labels)).To(BeNumerically(">=", 3))
	hcp.Spec.Components.KubeScheduler = &v1alpha1.PodSettings{Labels: labels}
	g.Expect(CheckSettings(p)).To(And(HaveLen(len(labels)), HaveEach(HaveField("Detail", ContainSubstring("is reserved")))))
	g.Expect(memberpod.EtcdMetricsURL).To(HaveSuffix(":%d", etcdLoopbackPort))
}

func FuzzPatch(f *testing.F) {
	f.Add(`{"strategicMerge": {"spec": {"containers": [{"name": "a", "image": "a", "resources": {"limits": {"cpu": "1e3"}}}, {"$patch": "replace"}]}}}`)
	f.Add(`{"strategicMerge": {"spec": {"$setElementOrder/volumes": [{"name": "pki"}], "$retainKeys": ["volumes"], "volumes": [null]}}}`)
	f.Add(`{"json": [{"op": "replace", "path": "/spec/containers", "value": []}, {"op": "remove", "path": "/spec/volumes/0"}]}`)
	f.Add(`{"json": [{"op": "add", "path": "/spec/volumes/-", "value": {"name": "a", "emptyDir": {}}}]}`)
	hcp, rec := podsExample(NewWithT(f))
	hcp.Spec.Components, hcp.Spec.Etcd.Managed.Shards[0].Pods = v1alpha1.Components{}, nil
	ours := podTemplates(NewWithT(f), hcp, rec)["etcd-events"]
	f.Fuzz(func(t *testing.T, text string) {
		var patch v1alpha1.PodPatch
		if json.Unmarshal([]byte(text), &patch) != nil {
			return
		}
		g, got := NewWithT(t), ours.DeepCopy()
		settings := serverSettings(plane.Draft(hcp), "etcd", &v1alpha1.PodSettings{Patches: []v1alpha1.PodPatch{patch}})
		if len(settings.Apply(got)) > 0 {
			g.Expect(*got).To(Equal(ours))
			return
		}
		g.Expect(got.Labels).To(HaveKeyWithValue("app", "etcd-events"))
		g.Expect(got.Spec.Containers[0].Command).To(Equal(ours.Spec.Containers[0].Command))
		g.Expect(got.Spec.Volumes[:len(ours.Spec.Volumes)]).To(BeComparableTo(ours.Spec.Volumes))
	})
}

func TestSettingsFitTheRouterThatAMoveBrings(t *testing.T) {
	g := NewWithT(t)
	file, err := manifest.ReadFile("../../../examples/limits.yaml", nil)
	g.Expect(err).NotTo(HaveOccurred())
	hcp := file.Plane
	rec := record.New(record.Owner{}, &hcp.Spec, time.Now())
	rec.Moves.Router = true
	router := podTemplates(g, hcp, rec)["kube-apiserver-1"].Spec.InitContainers[1]
	g.Expect(router.Resources.Limits).To(Equal(corev1.ResourceList{"cpu": resource.MustParse("2"), "memory": resource.MustParse("2Gi")}))

	patch := &hcp.Spec.Components.KubeAPIServer.Patches[0].StrategicMerge.Raw
	*patch = bytes.Replace(*patch, []byte("wait-for-etcd"), []byte("router"), 1)
	_, errs := Resolve(hcp, rec)
	g.Expect(errs).NotTo(BeEmpty(), "the router goes at the restart that this would cause")
}
