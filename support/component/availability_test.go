package component_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/support/component"
)

var routeKind = schema.GroupVersion(gatewayv1.GroupVersion).WithKind("HTTPRoute")

const (
	route    = "{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: x}, spec: {hostnames: [a.example]}}"
	rejected = "{parents: [{conditions: [{type: Accepted, status: 'False', reason: NoMatchingParent, message: no listener}]}]}"
)

func claim(class string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: x},
  spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, class)
}

func (c *cluster) addClass(name string, mode storagev1.VolumeBindingMode) {
	class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: "example.com/disk", VolumeBindingMode: &mode}
	c.Expect(client.IgnoreAlreadyExists(c.admin.Create(c.t.Context(), class))).To(Succeed())
}

// judge applies one object, does the part of its controller, and returns the component's status.
func (c *cluster) judge(document, status string) component.Status {
	c.t.Helper()
	c.apply(inline("c", document))
	if status != "" {
		obj := &unstructured.Unstructured{}
		c.Expect(yaml.Unmarshal([]byte(document), obj)).To(Succeed())
		obj.SetNamespace(c.owner.Namespace)
		data, err := yaml.YAMLToJSON([]byte("status: " + status))
		c.Expect(err).NotTo(HaveOccurred())
		if patch := client.RawPatch(types.MergePatchType, data); obj.GroupVersionKind() == routeKind {
			c.Expect(c.admin.Patch(c.t.Context(), obj, patch)).To(Succeed())
		} else {
			c.Expect(c.admin.Status().Patch(c.t.Context(), obj, patch)).To(Succeed())
		}
	}
	report := c.apply(inline("c", document))
	c.Expect(c.requests).To(BeEmpty(), "the cache answers all")
	return report.Components[0]
}

func TestAvailabilityOfEachKind(t *testing.T) {
	const (
		pods     = "{restartPolicy: Never, containers: [{name: main, image: main}]}"
		pod      = "{apiVersion: v1, kind: Pod, metadata: {name: x}, spec: " + pods + "}"
		balancer = "{apiVersion: v1, kind: Service, metadata: {name: x}, spec: {type: LoadBalancer, ports: [{port: 80}]}}"
		ingress  = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: x}, spec: {defaultBackend: {service: {name: x, port: {number: 80}}}}}"
		cron     = "{apiVersion: batch/v1, kind: CronJob, metadata: {name: x}, spec: {schedule: '@daily', jobTemplate: {spec: {template: {spec: " + pods + "}}}}}"
		budget   = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: x}, spec: {maxUnavailable: 1}}"
		scaler   = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: x}, spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: x}}}"
		address  = "{loadBalancer: {ingress: [{hostname: lb.example}]}}"
		noon     = "'2026-01-01T12:00:00Z'"
	)
	setup := newCluster(t)
	setup.serve(routeKind)
	setup.addClass("lazy", storagev1.VolumeBindingWaitForFirstConsumer)
	setup.addClass("eager", storagev1.VolumeBindingImmediate)
	for _, test := range []struct {
		document, status string
		works            bool
		message          string
	}{
		{claim("gone"), "{phase: Bound}", true, ""},
		{claim("lazy"), "", true, ""},
		{claim("eager"), "", false, "PersistentVolumeClaim/x waits for a volume of the StorageClass eager from example.com/disk"},
		{claim("gold"), "", false, "PersistentVolumeClaim/x needs the StorageClass gold, which does not exist"},
		{claim("null"), "", false, "PersistentVolumeClaim/x names no StorageClass, and the cluster has no default one"},
		{claim(`""`), "", false, "PersistentVolumeClaim/x waits for a PersistentVolume without a class"},
		{claim("lazy"), "{phase: Lost}", false, "PersistentVolumeClaim/x has lost its volume"},
		{balancer, "", false, "Service/x waits for a load balancer"},
		{balancer, address, true, ""},
		{ingress, "", true, "Ingress/x has no address"},
		{ingress, address, true, ""},
		{route, "", true, "HTTPRoute/x has not been accepted by any Gateway"},
		{route, rejected, false, "HTTPRoute/x has Accepted=False (NoMatchingParent: no listener)"},
		{route, "{parents: [{conditions: [{type: Accepted, status: 'False', observedGeneration: 1}]}]}", true, ""}, // of an older spec
		{route, "{parents: [{conditions: [{type: Accepted, status: 'True'}]}]}", true, ""},
		{pod, "{conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}", false, "Pod/x is not ready (Unschedulable)"},
		{pod, "{conditions: [{type: Ready, status: 'True'}]}", true, ""},
		{pod, "{phase: Failed, reason: Evicted}", false, "Pod/x failed (Evicted)"},
		{pod, "{phase: Succeeded}", true, ""},
		{cron, "{lastScheduleTime: " + noon + "}", true, "CronJob/x did not succeed in its last run"},
		{cron, "{lastScheduleTime: " + noon + ", lastSuccessfulTime: " + noon + "}", true, ""},
		{budget, "{conditions: [{type: DisruptionAllowed, status: 'False', reason: InsufficientPods, lastTransitionTime: " + noon + "}]}", true, ""},
		{budget, "{conditions: [{type: DisruptionAllowed, status: 'False', reason: SyncFailed, lastTransitionTime: " + noon + "}]}", true, "PodDisruptionBudget/x blocks every eviction"},
		{scaler, "{conditions: [{type: ScalingActive, status: 'False', reason: NoMetrics}]}", true, "HorizontalPodAutoscaler/x does not scale (NoMetrics)"},
	} {
		c := newCluster(t)
		got := c.judge(test.document, test.status)
		c.Expect(got).To(And(HaveField("Ready", test.works), HaveField("Settled", test.works), HaveField("Message", HavePrefix(test.message))), "%+v", test)
		c.Expect(got.Message == "").To(Equal(test.message == ""), "%+v: %s", test, got.Message)
	}

	setup.engine.Optional = []schema.GroupVersionKind{routeKind}
	setup.Expect(setup.judge(route, rejected)).To(And(HaveField("Settled", true), HaveField("Message", ContainSubstring("Accepted=False"))))
}

func TestAPendingClaimHoldsBackNoPodThatWouldBindIt(t *testing.T) {
	c := newCluster(t)
	c.addClass("lazy", storagev1.VolumeBindingWaitForFirstConsumer)
	plan := []*component.Component{
		inline("disk", claim("lazy")),
		inline("app", workload("Deployment", "app", "volumes: [{name: data, persistentVolumeClaim: {claimName: x}}]")).After("disk"),
	}
	c.Expect(c.changes(plan...)).To(ConsistOf("PersistentVolumeClaim/x created", "Deployment/app created"))

	c.patch("x", &corev1.PersistentVolumeClaim{}, `{"metadata":{"annotations":{"volume.kubernetes.io/selected-node":"a"}}}`)
	c.Expect(c.apply(plan...).Components[0]).To(And(HaveField("Ready", true), HaveField("Settled", false), HaveField("Message", ContainSubstring("waits for a volume"))))
}
