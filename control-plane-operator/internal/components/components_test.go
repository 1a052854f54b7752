package components

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/resize"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

const twoShards = `
etcd:
  managed:
    shards:
    - {name: events, replicas: 1, resources: [{resource: events}]}
    - {name: pods, replicas: 3, resources: [{resource: pods}]}`

type templates map[string]*corev1.PodTemplateSpec

// history builds one plane again and again, saving its record in between as the operator does.
type history struct {
	*WithT
	t  *testing.T
	in Input
}

func newHistory(t *testing.T, spec string) *history {
	return &history{WithT: NewWithT(t), t: t, in: Input{
		Scheme: NewScheme(), Plane: testshard.Plane(t, spec), Fleet: pod.Fleet{Namespace: "system", ToolsImage: "tools:v1"}, Credentials: credentials.Set{},
	}}
}

func (h *history) edit(spec string) {
	p, errs := plane.Resolve(testshard.Spec(h.t, spec), h.in.Plane.Record)
	h.Expect(errs).To(BeEmpty())
	for _, desired := range p.DesiredShards {
		resize.Follow(p.Record.Shard(desired.Name), desired) // the shards are being founded, so it takes all but replicas
	}
	p.Reshape()
	h.in.Plane = p
}

func (h *history) build() templates {
	plan, workloads, err := Build(h.in)
	h.Expect(err).NotTo(HaveOccurred())
	for _, w := range workloads {
		h.in.Plane.Record.SetWorkload(w)
	}
	all := templates{}
	for _, object := range plan.Objects() {
		switch o := object.(type) {
		case *appsv1.StatefulSet:
			all[o.Name] = &o.Spec.Template
		case *appsv1.Deployment:
			all[o.Name] = &o.Spec.Template
		}
	}
	return all
}

func (h *history) changedSince(before templates) (names []string) {
	for name, template := range h.build() {
		if same, _ := Equal(before[name]).Match(template); !same {
			names = append(names, name)
		}
	}
	return names
}

func TestNewOperatorImageComesOnlyWithAnotherRestart(t *testing.T) {
	h := newHistory(t, twoShards)
	before := h.build()
	h.in.Fleet.ToolsImage = "tools:v2"
	h.Expect(h.changedSince(before)).To(BeEmpty())

	h.edit(strings.Replace(twoShards, "name: pods,", "name: pods, quota: 2Gi,", 1))
	h.Expect(h.changedSince(before)).To(ConsistOf("etcd-pods"))
	h.Expect(h.build()["etcd-pods"].Spec.InitContainers[0].Image).To(Equal("tools:v2"))

	h.edit("images: {shardplane: tools:asked}" + twoShards)
	h.Expect(h.changedSince(before)).To(ConsistOf("etcd", "etcd-events", "etcd-pods", "kube-apiserver-1"))
	h.Expect(h.build()["etcd"].Spec.Containers[1].Image).To(Equal("tools:asked"))
}

func TestOnlyCredentialsThatAreReadAtStartRollPods(t *testing.T) {
	for item, want := range map[string][]string{
		"etcd-events-server-tls":    nil,
		"etcd-client-tls":           nil,
		"kube-apiserver-tls":        nil,
		"etcd-events-trust":         {"etcd-events"},
		"etcd-ca":                   nil,
		"etcd-ca-1":                 {"kube-apiserver-1"},
		"kube-scheduler-kubeconfig": {"kube-scheduler"},
	} {
		h := newHistory(t, twoShards)
		before := h.build()
		h.in.Credentials[item] = credentials.Files{"ca.crt": []byte("new"), "peer-ca.crt": []byte("new"), "tls.crt": []byte("new")}
		h.Expect(h.changedSince(before)).To(ConsistOf(want), item)
	}
}

func TestRejectedTemplateStaysOutUntilTheShardChanges(t *testing.T) {
	h := newHistory(t, twoShards)
	good := h.build()
	bad := strings.Replace(twoShards, "name: pods,", "name: pods, scheduling: {nodeSelector: {bad: one}},", 1)
	h.edit(bad)
	h.build()
	w := h.in.Plane.Record.Workload("etcd-pods")
	w.Instead, w.Rejected = "good", "it did not start"
	h.in.Plane.Record.SetWorkload(w)
	h.in.Earlier = templates{"etcd-pods": good["etcd-pods"]}
	h.Expect(h.changedSince(good)).To(BeEmpty())

	h.edit(strings.Replace(bad, "name: events,", "name: events, quota: 2Gi,", 1))
	h.Expect(h.changedSince(good)).To(ConsistOf("etcd-events"))

	h.edit(strings.Replace(bad, "bad: one", "better: one", 1))
	h.Expect(h.build()["etcd-pods"].Spec.NodeSelector).To(HaveKey("better"))
	h.Expect(h.in.Plane.Record.Workload("etcd-pods").Rejected).To(BeEmpty())
}

func TestResizeChangesNoTemplate(t *testing.T) {
	h := newHistory(t, twoShards)
	before := h.build()
	h.edit("controllerAvailabilityPolicy: SingleReplica" + twoShards)
	h.in.Plane.Record.Shard("events").Replicas, h.in.Plane.Record.Shard("pods").ShrinkingSince = 2, time.Now()
	h.in.Plane.Reshape()
	h.Expect(h.changedSince(before)).To(BeEmpty())
}

func TestRestartKeepsAnUndo(t *testing.T) {
	h := newHistory(t, twoShards)
	h.in.Earlier = templates{"etcd-pods": h.build()["etcd-pods"]}
	h.edit(strings.Replace(twoShards, "name: pods,", "name: pods, scheduling: {nodeSelector: {undone: one}},", 1))
	h.build()
	w := h.in.Plane.Record.Workload("etcd-pods")
	w.Instead = pod.HashOf(h.in.Earlier["etcd-pods"])
	h.in.Plane.Record.SetWorkload(w)
	before := h.build()

	w.Restart = "now"
	h.in.Plane.Record.SetWorkload(w)
	h.Expect(h.changedSince(before)).To(ConsistOf("etcd-pods"))
	h.Expect(h.build()["etcd-pods"].Spec.NodeSelector).To(BeEmpty())
	h.Expect(pod.StampOf(h.build()["etcd-pods"])).To(Equal(w.Stamp()))
}

func TestAnUndoNeedsNoTurn(t *testing.T) {
	h := newHistory(t, twoShards)
	first := h.build()["etcd-pods"]
	h.edit(strings.Replace(twoShards, "name: pods,", "name: pods, scheduling: {nodeSelector: {undone: one}},", 1))
	h.in.Kept, h.in.Earlier, h.in.Fleet.Mirror = h.build(), templates{"etcd-pods": first}, "mirror.test"
	w := h.in.Plane.Record.Workload("etcd-pods")
	w.Instead = pod.HashOf(first)
	h.in.Plane.Record.SetWorkload(w)

	h.Expect(h.build()["etcd-pods"]).To(Equal(first))
	h.Expect(h.in.Plane.Record.Workload("etcd-pods")).To(And(HaveField("Pending", Not(BeEmpty())), HaveField("Mirror", BeEmpty())))
}

func TestANewMirrorReachesPinnedImages(t *testing.T) {
	h := newHistory(t, "images: {mirror: own.test}")
	h.build()
	h.in.Fleet.Mirror, h.in.Fleet.ToolsImage = "mirror.test", "mirror.test/tools:v1"
	h.Expect(h.build()["etcd"].Spec.InitContainers[0].Image).To(Equal("mirror.test/tools:v1"))
	h.Expect(h.in.Plane.Record.Workload("kube-apiserver").Mirror).To(Equal("mirror.test"))
}

func TestImages(t *testing.T) {
	h := newHistory(t, "images: {kubeScheduler: own/scheduler:1}")
	h.in.Fleet.Mirror = "fleet.example/k8s/"
	h.Expect(h.build()["etcd"].Spec.Containers[0].Image).To(Equal("fleet.example/k8s/etcd:v3.6.17"))
	h.Expect(h.build()["kube-scheduler"].Spec.Containers[0].Image).To(Equal("own/scheduler:1"))
	h.edit("{images: {mirror: plane.example}, pullSecret: {name: pull}}")
	h.Expect(h.build()).To(HaveEach(And(
		HaveField("Spec.Containers", ContainElement(HaveField("Image", HavePrefix("plane.example/")))),
		HaveField("Spec.ImagePullSecrets", ConsistOf(HaveField("Name", "pull"))),
	)))
}

func TestUsersTextIsNotAVariable(t *testing.T) {
	h := newHistory(t, `issuerURL: "https://issuer/$(POD_IP)"`)
	h.Expect(h.build()["kube-apiserver-1"].Spec.Containers[0].Args).To(ContainElement("--service-account-issuer=https://issuer/$$(POD_IP)"))
}

func TestBudgetKeepsTheLastCopiesInMemory(t *testing.T) {
	h := newHistory(t, "etcd: {managed: {shards: [{name: m, replicas: 3, storage: {type: EmptyDir}}, {name: single, replicas: 1}]}}")
	plan, _, err := Build(h.in)
	h.Expect(err).NotTo(HaveOccurred())
	policies := map[string]policyv1.UnhealthyPodEvictionPolicyType{}
	for _, object := range plan.Objects() {
		if budget, ok := object.(*policyv1.PodDisruptionBudget); ok && strings.HasPrefix(budget.Name, "etcd") {
			policies[budget.Name] = *budget.Spec.UnhealthyPodEvictionPolicy
		}
	}
	h.Expect(policies).To(Equal(map[string]policyv1.UnhealthyPodEvictionPolicyType{"etcd": policyv1.AlwaysAllow, "etcd-m": policyv1.IfHealthyBudget}))
}
