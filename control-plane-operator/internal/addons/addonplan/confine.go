package addonplan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/podsettings"
	"github.com/shardplane/shardplane/support/component"
)

const allowedKinds = "ConfigMap, Secret, Service, ServiceAccount, Deployment, StatefulSet, PodDisruptionBudget, NetworkPolicy, ServiceMonitor and PrometheusRule"

// checkHosted keeps an object from passing for one of Shardplane's, or of another add-on's.
func checkHosted(o client.Object) (problems []string) {
	for _, key := range slices.Sorted(maps.Keys(o.GetLabels())) {
		if strings.HasPrefix(key, "shardplane.io/") {
			problems = append(problems, fmt.Sprintf("the label %s is Shardplane's own; use another key", key))
		}
	}
	if len(o.GetOwnerReferences()) > 0 {
		problems = append(problems, "it has ownerReferences, and the add-on owns it; remove them")
	}
	return problems
}

// confinement judges one object of the plane's namespace, which the operator would make with its own rights.
type confinement struct {
	addOn    string
	problems []string
}

// confine lists what would let an object reach beyond the add-on, and narrows its selectors to the add-on's pods.
func (in Input) confine(o client.Object) []string {
	c := &confinement{addOn: in.Name, problems: checkHosted(o)}
	c.requireOwn("its name", o.GetName())
	switch o := o.(type) {
	case *corev1.ConfigMap, *corev1.ServiceAccount, *monitoringv1.PrometheusRule:
	case *corev1.Secret:
		c.require(o.Type != corev1.SecretTypeServiceAccountToken, "it asks for an account's token; mount a projected one")
	case *corev1.Service:
		c.require(len(o.Spec.ExternalIPs) == 0, "externalIPs would take the traffic of other namespaces; remove them")
		o.Spec.Selector = labels.Merge(o.Spec.Selector, labels.Set{v1alpha1.AddOnLabel: in.Name})
	case *appsv1.Deployment:
		// Hibernation sets it to 0, which waking must undo.
		o.Spec.Replicas, o.Spec.Selector = cmp.Or(o.Spec.Replicas, new(int32(1))), c.narrowed(o.Spec.Selector)
		c.checkPod(o, &o.Spec.Template)
	case *appsv1.StatefulSet:
		o.Spec.Replicas, o.Spec.Selector = cmp.Or(o.Spec.Replicas, new(int32(1))), c.narrowed(o.Spec.Selector)
		c.checkPod(o, &o.Spec.Template)
		for _, claim := range o.Spec.VolumeClaimTemplates {
			c.require(!strings.HasPrefix(claim.Name, "data-etcd"), "the claims of %s could be a shard's; use another name", claim.Name)
			c.checkClaim(claim.Spec)
		}
	case *policyv1.PodDisruptionBudget:
		o.Spec.Selector = c.narrowed(o.Spec.Selector)
	case *networkingv1.NetworkPolicy:
		c.narrowed(&o.Spec.PodSelector)
	case *monitoringv1.ServiceMonitor:
		c.require(!o.Spec.NamespaceSelector.Any && len(o.Spec.NamespaceSelector.MatchNames) == 0, "it selects other namespaces; remove namespaceSelector")
		c.narrowed(&o.Spec.Selector)
		fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&o.Spec) // it was read from JSON
		c.checkScrape("spec", fields)
	default:
		return []string{"the plane's namespace takes only " + allowedKinds}
	}
	c.require(o.GetNamespace() == in.Values.Plane.Namespace, "it is in the namespace %s; leave that out, and it goes to the plane's", o.GetNamespace())
	return c.problems
}

func (c *confinement) require(holds bool, format string, args ...any) {
	if !holds {
		c.problems = append(c.problems, fmt.Sprintf(format, args...))
	}
}

func (c *confinement) requireOwn(what, name string) {
	c.require(Owns(c.addOn, name), "%s must be %s, or begin with %[2]s-", what, Stem(c.addOn))
}

func (c *confinement) narrowed(selector *metav1.LabelSelector) *metav1.LabelSelector {
	selector = cmp.Or(selector, &metav1.LabelSelector{})
	selector.MatchLabels = labels.Merge(selector.MatchLabels, labels.Set{v1alpha1.AddOnLabel: c.addOn})
	return selector
}

func (c *confinement) checkPod(workload client.Object, template *corev1.PodTemplateSpec) {
	for _, key := range slices.Sorted(maps.Keys(template.Labels)) {
		c.require(!podsettings.ReservedLabel(key), "its pods' label %s is reserved; use another key", key)
	}
	// The plane's Services and network policies go by this one.
	if app, has := template.Labels["app"]; has {
		c.requireOwn("its pods' label app", app)
	}
	for _, breach := range podsettings.Unrestricted(template) {
		c.require(false, "its pod %s", breach)
	}
	pod, secrets := &template.Spec, component.SecretsOf(workload)
	if account := cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount); account != "" {
		c.requireOwn("the ServiceAccount "+account, account)
	}
	class := pod.PriorityClassName
	c.require(!strings.HasPrefix(class, "system-") && !strings.HasPrefix(class, "shardplane-"), "the class %s could preempt the plane's pods; use another", class)
	for _, v := range pod.Volumes {
		switch {
		case v.PersistentVolumeClaim != nil:
			c.requireOwn("the claim "+v.PersistentVolumeClaim.ClaimName, v.PersistentVolumeClaim.ClaimName)
		case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
			c.checkClaim(v.Ephemeral.VolumeClaimTemplate.Spec)
		case v.CSI != nil && v.CSI.NodePublishSecretRef != nil:
			secrets = append(secrets, v.CSI.NodePublishSecretRef.Name)
		}
	}
	for _, name := range secrets {
		c.requireSecret(name)
	}
}

func (c *confinement) checkClaim(claim corev1.PersistentVolumeClaimSpec) {
	c.require(claim.DataSource == nil && claim.DataSourceRef == nil && claim.VolumeName == "" && claim.Selector == nil,
		"a claim's dataSource, volumeName or selector could reach a shard's data; remove it")
}

// checkScrape goes by the shape of a field, as Prometheus has many ways to send a Secret or one of its files to a pod.
func (c *confinement) checkScrape(field string, value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			c.checkScrape(field, item)
		}
	case map[string]any:
		if name, _ := value["name"].(string); name != "" && value["key"] != nil && field != "configMap" {
			c.requireSecret(name)
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			c.checkScrape(key, value[key])
		}
	case string:
		c.require(value == "" || !strings.HasSuffix(field, "File"), "%s would read a file of Prometheus; use a Secret", field)
	}
}

func (c *confinement) requireSecret(name string) {
	if name != KubeconfigName(c.addOn) {
		c.requireOwn("the Secret "+name, name)
	}
}
