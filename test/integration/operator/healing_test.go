package operator

import (
	"bytes"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	cpo "github.com/shardplane/shardplane/control-plane-operator"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/support/shard"
)

// amend changes the default shard's part of the record.
func (n *tenant) amend(change func(*record.Shard)) {
	n.Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		rec := n.record(n)
		change(rec.Shard(shard.Default))
		return n.store().SaveRecord(n.ctx, rec)
	})).To(Succeed())
}

func (n *tenant) defaultShard(g Gomega) record.Shard { return *n.record(g).Shard(shard.Default) }

// rendered fills in one of the plane's objects as the operator would make it.
func (n *tenant) rendered(kind, name string, into client.Object) {
	var text bytes.Buffer
	n.Expect(cpo.Render(&text, n.hcp)).To(Succeed())
	objects, err := decode(&text)
	n.Expect(err).NotTo(HaveOccurred())
	for _, o := range objects {
		if o.GetKind() == kind && o.GetName() == name {
			n.Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, into)).To(Succeed())
		}
	}
	n.Expect(into.GetName()).To(Equal(name))
}

// setNode makes or changes the node that is named like the namespace.
func (n *tenant) setNode(ready corev1.ConditionStatus) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.ns}}
	n.Expect(client.IgnoreAlreadyExists(kube.Create(n.ctx, node))).To(Succeed())
	n.Expect(n.get(node)).To(Succeed())
	anHourAgo := metav1.NewTime(time.Now().Add(-time.Hour))
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastTransitionTime: anHourAgo}}
	n.Expect(kube.Status().Update(n.ctx, node)).To(Succeed())
}

func TestAMemberOnANodeThatIsOffIsLeftAlone(t *testing.T) {
	startOperator(t)
	n := newTenant(t, "sharded.yaml")
	n.founded()
	n.setNode(corev1.ConditionUnknown)
	var set appsv1.StatefulSet
	n.rendered("StatefulSet", "etcd", &set)
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: n.meta("data-etcd-0"), Spec: set.Spec.VolumeClaimTemplates[0].Spec}
	claim.Labels = set.Spec.VolumeClaimTemplates[0].Labels
	pod := &corev1.Pod{ObjectMeta: n.meta("etcd-0"), Spec: set.Spec.Template.Spec}
	pod.Labels, pod.Spec.NodeName = set.Spec.Template.Labels, n.ns
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
	}})
	n.Expect(kube.Create(n.ctx, claim)).To(Succeed())
	n.Expect(kube.Create(n.ctx, pod)).To(Succeed())
	n.amend(func(s *record.Shard) { s.Phase = record.Formed })

	ask := func(request string) {
		n.edit(func(hcp *v1alpha1.HostedControlPlane) {
			metav1.SetMetaDataAnnotation(&hcp.ObjectMeta, v1alpha1.RecoverRequestPrefix+shard.Default, request)
		})
	}
	expectRefused := func(request string) {
		t.Helper()
		n.Eventually(n.defaultShard).Should(And(
			HaveField("Phase", record.Formed), HaveField("Recover.Request", request),
			HaveField("Recover.Phase", v1alpha1.RequestFailed), HaveField("Recover.Message", ContainSubstring("out of reach"))))
		n.Eventually(n.condition(v1alpha1.ConditionDegraded)).Should(And(
			HavePrefix("True QuorumLost: shard default: etcd-0 is on node "+n.ns), ContainSubstring("out of reach")))
		for _, object := range []client.Object{pod, claim} {
			n.Expect(n.get(object)).To(Succeed())
			n.Expect(object.GetDeletionTimestamp()).To(BeNil())
		}
	}
	ask("newest/1")
	expectRefused("newest/1")
	ask("etcd-0/2")
	expectRefused("etcd-0/2")

	t.Log("a halt that an earlier release left is lifted")
	n.amend(func(s *record.Shard) {
		s.Halt(record.Requested, "etcd-0", time.Now())
		s.Recover.Phase, s.Recover.Message = v1alpha1.RequestRunning, ""
	})
	expectRefused("etcd-0/2")

	t.Log("only a request to start empty gives the volume up")
	ask("empty/3")
	n.Eventually(n.get).WithArguments(pod).Should(MatchError(ContainSubstring("not found")))
	n.Expect(n.get(claim)).To(Succeed()) // no controller takes its finalizer away
	n.Expect(claim.DeletionTimestamp).NotTo(BeNil())
}

func TestControllersAreStoppedWhileTheRecordHoldsThem(t *testing.T) {
	testenv.ControllerManager(t, admin, "deployment", "replicaset")
	for name, edit := range map[string]func(*v1alpha1.HostedControlPlane){
		"True":  func(*v1alpha1.HostedControlPlane) {},
		"False": func(hcp *v1alpha1.HostedControlPlane) { hcp.Spec.Etcd.Managed.Quota = new(resource.MustParse("8Gi")) },
	} {
		t.Run("ValidConfiguration is "+name, func(t *testing.T) {
			operator := startOperator(t)
			n := newTenant(t, "sharded.yaml")
			n.founded()
			n.edit(edit)
			n.Eventually(n.condition(v1alpha1.ConditionValidConfiguration)).Should(HavePrefix(name))
			n.setNode(corev1.ConditionTrue)
			n.runControllers()
			running := n.controllers(n)

			n.amend(func(s *record.Shard) { s.Phase, s.Controllers = record.Formed, record.ControllersStopping })
			n.Eventually(n.controllers).Should(HaveEach(HaveField("Replicas", HaveValue(BeZero()))))
			operator.stop()
			startOperator(t)
			// No kubelet ends their pods.
			n.Eventually(n.condition(v1alpha1.ConditionDegraded)).Should(ContainSubstring("kube-scheduler are being stopped"))
			n.Consistently(n.defaultShard, 3*time.Second).Should(HaveField("Controllers", record.ControllersStopping))

			n.setNode(corev1.ConditionUnknown)
			n.Eventually(n.controllers).Should(Equal(running))
			n.Expect(n.defaultShard(n).Controllers).To(BeEmpty())
		})
	}
}

// runControllers makes their Deployments, which the operator does only once an apiserver is ready, and
// gives their pods a node.
func (n *tenant) runControllers() {
	for _, name := range []string{kubebin.ControllerManager, kubebin.Scheduler} {
		var d appsv1.Deployment
		n.rendered("Deployment", name, &d)
		d.Spec.Replicas, d.Spec.Template.Spec.NodeName = new(int32(2)), n.ns
		n.Expect(kube.Create(n.ctx, &d)).To(Succeed())
		n.Eventually(func() (int32, error) { err := n.get(&d); return d.Status.Replicas, err }).Should(BeEquivalentTo(2))
	}
}

func (n *tenant) controllers(g Gomega) (specs []appsv1.DeploymentSpec) {
	for _, name := range []string{kubebin.ControllerManager, kubebin.Scheduler} {
		d := &appsv1.Deployment{ObjectMeta: n.meta(name)}
		g.Expect(n.get(d)).To(Succeed())
		specs = append(specs, d.Spec)
	}
	return specs
}
