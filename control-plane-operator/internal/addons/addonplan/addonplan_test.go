package addonplan

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/support/component"
)

func input(parts ...v1alpha1.AddOnComponent) Input {
	return Input{
		Name: "x", Content: v1alpha1.AddOnContent{Identity: &v1alpha1.Identity{User: "x"}, Components: parts},
		Values: Values{Plane: Plane{Namespace: "demo"}, Shards: []Shard{{Name: "default"}, {Name: "events"}}},
		Scheme: scheme, Pods: &component.PodDefaults{},
	}
}

var scheme = components.NewScheme()

func beside(template string) v1alpha1.AddOnComponent {
	return v1alpha1.AddOnComponent{Name: "main", Target: v1alpha1.PlaneNamespace, Template: template}
}

func object(apiVersion, kind, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: addon-x}, %s}", apiVersion, kind, rest)
}

// workload has a pod with these labels and fields, whose container has those.
func workload(kind, labels, pod, container, spec string) string {
	return object("apps/v1", kind, fmt.Sprintf(
		"spec: {template: {metadata: {labels: {%s}}, spec: {containers: [{name: a, image: a, %s}], %s}}, %s}", labels, container, pod, spec))
}

func withPod(fields string) string { return workload("Deployment", "", fields, "", "") }

func TestWhatThePlanesNamespaceRefuses(t *testing.T) {
	for template, refusal := range map[string]string{
		"{apiVersion: v1, kind: Service, metadata: {name: kube-apiserver}}":                              "its name must be addon-x",
		"{apiVersion: v1, kind: Secret, metadata: {name: root-ca-next}}":                                 "its name must be addon-x",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: addon-xy}}":                                  "its name must be addon-x",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: addon-x, namespace: kube-system}}":           "it is in the namespace kube-system",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: addon-x, labels: {shardplane.io/plane: a}}}": "the label shardplane.io/plane",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: addon-x, ownerReferences: [{name: a}]}}":     "ownerReferences",

		object("rbac.authorization.k8s.io/v1", "Role", ""):                                                                                 "takes only",
		object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", ""):                                                                   "takes only",
		object("shardplane.io/v1alpha1", "KubeconfigRequest", ""):                                                                          "takes only",
		object("v1", "Secret", "type: kubernetes.io/service-account-token"):                                                                "an account's token",
		object("v1", "Service", "spec: {externalIPs: [192.0.2.1]}"):                                                                        "externalIPs",
		object("monitoring.coreos.com/v1", "ServiceMonitor", "spec: {namespaceSelector: {any: true}}"):                                     "other namespaces",
		object("monitoring.coreos.com/v1", "ServiceMonitor", "spec: {endpoints: [{basicAuth: {password: {name: root-ca, key: ca.key}}}]}"): "the Secret root-ca",
		object("monitoring.coreos.com/v1", "ServiceMonitor", "spec: {endpoints: [{bearerTokenFile: /token}]}"):                             "a file of Prometheus",

		withPod("serviceAccountName: etcd"):                                                        "the ServiceAccount etcd",
		withPod("serviceAccount: control-plane-operator"):                                          "the ServiceAccount control-plane-operator",
		withPod("hostNetwork: true"):                                                               "restricted Pod Security",
		withPod("priorityClassName: system-node-critical"):                                         "could preempt",
		withPod("volumes: [{name: a, hostPath: {path: /}}]"):                                       "restricted Pod Security",
		withPod("volumes: [{name: a, secret: {secretName: root-ca}}]"):                             "the Secret root-ca",
		withPod("volumes: [{name: a, secret: {secretName: shardplane-addon-y-kubeconfig}}]"):       "the Secret shardplane-addon-y",
		withPod("volumes: [{name: a, projected: {sources: [{secret: {name: encryption-keys}}]}}]"): "the Secret encryption-keys",
		withPod("volumes: [{name: a, csi: {driver: a, nodePublishSecretRef: {name: root-ca}}}]"):   "the Secret root-ca",
		withPod("volumes: [{name: a, persistentVolumeClaim: {claimName: data-etcd-0}}]"):           "the claim data-etcd-0",
		withPod("initContainers: [{name: b, envFrom: [{secretRef: {name: root-ca}}]}]"):            "the Secret root-ca",

		withPod("volumes: [{name: a, ephemeral: {volumeClaimTemplate: {spec: {dataSource: {name: data-etcd-0}}}}}]"):     "a shard's data",
		workload("Deployment", "", "", "env: [{name: a, valueFrom: {secretKeyRef: {name: root-ca, key: a}}}]", ""):       "the Secret root-ca",
		workload("Deployment", "app: kube-apiserver", "", "", ""):                                                        "label app must be",
		workload("Deployment", "shardplane.io/plane: demo", "", "", ""):                                                  "is reserved",
		workload("StatefulSet", "", "", "", "volumeClaimTemplates: [{metadata: {name: data-etcd}}]"):                     "could be a shard's",
		workload("StatefulSet", "", "", "", "volumeClaimTemplates: [{metadata: {name: a}, spec: {volumeName: theirs}}]"): "a shard's data",
	} {
		_, err := Build(input(beside(template)))
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(refusal)), template)
	}
}

func rendered(g Gomega, in Input) string {
	plans, err := Build(in)
	g.Expect(err).NotTo(HaveOccurred())
	var out strings.Builder
	g.Expect(component.WriteYAML(&out, plans.Namespace(nil).Objects())).To(Succeed())
	return out.String()
}

func TestSelectorsReachOnlyTheAddOnsPods(t *testing.T) {
	for _, template := range []string{
		object("v1", "Service", "spec: {selector: {app: etcd}}"),
		object("policy/v1", "PodDisruptionBudget", "spec: {selector: {}}"),
		object("networking.k8s.io/v1", "NetworkPolicy", "spec: {podSelector: {}}"),
		object("monitoring.coreos.com/v1", "ServiceMonitor", "spec: {}"),
		workload("StatefulSet", "", "", "", "selector: {matchExpressions: [{key: a, operator: DoesNotExist}]}"),
	} {
		g := NewWithT(t)
		g.Expect(rendered(g, input(beside(template)))).To(MatchRegexp(`elector:\n(    .*\n)* +shardplane.io/add-on: x\n`))
	}
}

func TestADaemonSetIsExcusedOnlyFromSilentNodes(t *testing.T) {
	node := func(name, taint string) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: taint}}}}
	}
	nodes := fake.NewClientBuilder().WithObjects(node("off", corev1.TaintNodeUnreachable), node("no-network", corev1.TaintNodeNotReady)).Build()
	for counts, excused := range map[[3]int32]bool{{0, 0, 0}: true, {5, 4, 4}: true, {5, 5, 3}: false, {5, 3, 5}: false} {
		set := &appsv1.DaemonSet{Status: appsv1.DaemonSetStatus{DesiredNumberScheduled: counts[0], UpdatedNumberScheduled: counts[1], NumberAvailable: counts[2]}}
		NewWithT(t).Expect(runsWhereItCan(t.Context(), component.Target[*appsv1.DaemonSet]{Found: set, Live: nodes})).To(Equal(excused), "%v", counts)
	}
}

func TestPodsRollWithTheirKubeconfig(t *testing.T) {
	g, in := NewWithT(t), input(beside(withPod("volumes: [{name: a, secret: {secretName: {{ .Kubeconfig }}}}]")))
	before := rendered(g, in)
	in.Kubeconfig = credentials.Files{"kubeconfig": []byte("renewed")}
	g.Expect(rendered(g, in)).To(And(Not(Equal(before)), Not(ContainSubstring("kind: Secret"))))
}

func TestATemplateForEachShardHasItsOwnDollarAndDefinitions(t *testing.T) {
	g, part := NewWithT(t), beside(`{{ define "name" }}{{ printf "addon-x-%s" . }}{{ end -}}
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ template "name" $.Shard.Name }}}}`)
	part.ForEachShard = true
	g.Expect(rendered(g, input(part))).To(MatchRegexp(`(?s)name: addon-x-default\n.*name: addon-x-events\n`))
}
