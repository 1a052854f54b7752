package podsettings

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
	"k8s.io/utils/ptr"

	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/kube/structdiff"
)

// comparison is a template as Shardplane made it, and as the settings left it.
type comparison struct {
	Pod
	before, after *corev1.PodSpec
}

// judge returns the finished template, and all that is wrong with it.
func (p Pod) judge(before, after *corev1.PodTemplateSpec) (*corev1.PodTemplateSpec, []fault) {
	after = after.DeepCopy()
	root, c := place{faults: new([]fault)}, comparison{p, &before.Spec, &after.Spec}
	spec := root.child("spec")
	checkMetadata(root.child("metadata"), before.ObjectMeta, after.ObjectMeta)
	c.coverVolume(spec)
	c.checkPod(spec)
	c.checkContainers(spec)
	c.checkVolumes(spec.child("volumes"))
	checkPlacement(spec, c.after)
	checkRestricted(spec, after)
	return after, *root.faults
}

// controllerLabels are set on pods by Kubernetes, whose controllers select by them.
var controllerLabels = []string{"pod-template-hash", "controller-revision-hash"}

func checkMetadata(at place, before, after metav1.ObjectMeta) {
	only(at, after, "labels", "annotations")
	for _, key := range structdiff.Keys(before.Labels, after.Labels) {
		at := at.child("labels").key(key)
		at.valid(key, validation.IsQualifiedName)
		at.valid(after.Labels[key], validation.IsValidLabelValue)
		at.require(key != "app" && !ReservedLabel(key), "is reserved, because Services, budgets, network policies and controllers select pods by it; use another key")
	}
	for _, key := range structdiff.Keys(before.Annotations, after.Annotations) {
		at, lower := at.child("annotations").key(key), strings.ToLower(key)
		at.valid(lower, validation.IsQualifiedName)
		_, ours := before.Annotations[key]
		at.require(!ours && !inDomain(lower, "shardplane.io"), "is Shardplane's own; use another key")
		at.require(!strings.HasPrefix(lower, "kubernetes.io/") && !inDomain(lower, "alpha.kubernetes.io", "beta.kubernetes.io", "controller.kubernetes.io"),
			"changes how Kubernetes runs the pod, in a way that is not checked here; remove it")
	}
}

// ReservedLabel reports whether a key is one that only Shardplane or Kubernetes may give to a pod.
func ReservedLabel(key string) bool {
	return key == kubestore.ManagedByLabel || slices.Contains(controllerLabels, key) ||
		inDomain(key, "shardplane.io", "statefulset.kubernetes.io", "apps.kubernetes.io")
}

func inDomain(key string, domains ...string) bool {
	prefix, _, qualified := strings.Cut(key, "/")
	return qualified && slices.ContainsFunc(domains, func(d string) bool { return strings.HasSuffix("."+prefix, "."+d) })
}

// openPodFields may differ from ours. Each is checked somewhere in this package.
var openPodFields = []string{
	"containers", "initContainers", "volumes", "imagePullSecrets", "affinity", "topologySpreadConstraints", "nodeSelector",
	"tolerations", "priorityClassName", "runtimeClassName", "schedulerName", "terminationGracePeriodSeconds",
}

// whyFixed has the reasons for the fields that people try most.
var whyFixed = map[string]string{
	"hostname":                     "members are found, and their certificates checked, by name",
	"subdomain":                    "members are found, and their certificates checked, by name",
	"hostAliases":                  "the components find each other through the cluster's DNS",
	"dnsConfig":                    "the components find each other through the cluster's DNS",
	"dnsPolicy":                    "the components find each other through the cluster's DNS",
	"serviceAccountName":           "the pod's rights come with its service account",
	"automountServiceAccountToken": "the pod's rights come with its service account",
	"securityContext":              "keys and data are readable only by the pod's user and group",
}

func (c comparison) checkPod(at place) {
	for _, name := range structdiff.Fields(*c.before, *c.after) {
		at.child(name).require(slices.Contains(openPodFields, name), "cannot be changed, because %s; a patch may change %s",
			cmp.Or(whyFixed[name], "that is not known to be safe"), strings.Join(openPodFields, ", "))
	}
	if name := c.after.PriorityClassName; name != "" {
		at.child("priorityClassName").objectName(name)
	}
	if name := c.after.SchedulerName; name != "" {
		at.child("schedulerName").objectName(name)
	}
	if name := c.after.RuntimeClassName; name != nil {
		at.child("runtimeClassName").objectName(*name)
	}
	// Less than ours would cut a server off while it still has clients.
	within(at.child("terminationGracePeriodSeconds"), new(gracePeriod(c.after)), gracePeriod(c.before), 600)
	additions(at.child("imagePullSecrets"), c.before.ImagePullSecrets, c.after.ImagePullSecrets, secretName, "it comes from spec.pullSecret",
		func(at place, secret corev1.LocalObjectReference) { at.objectName(secret.Name) })
}

func gracePeriod(pod *corev1.PodSpec) int64 {
	return ptr.Deref(pod.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
}

var podSecurity = sync.OnceValue(func() policy.Evaluator {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	utilruntime.Must(err) // the checks are the library's own
	return evaluator
})

func checkRestricted(at place, template *corev1.PodTemplateSpec) {
	for _, breach := range Unrestricted(template) {
		at.require(false, "%s", breach)
	}
}

// Unrestricted says, in words that follow the pod's name, how it breaks the restricted Pod Security level.
func Unrestricted(template *corev1.PodTemplateSpec) (breaches []string) {
	restricted := api.LevelVersion{Level: api.LevelRestricted, Version: api.LatestVersion()}
	for _, result := range podSecurity().EvaluatePod(restricted, &template.ObjectMeta, &template.Spec) {
		if !result.Allowed {
			breaches = append(breaches, "breaks the restricted Pod Security level with "+result.ForbiddenReason+": "+result.ForbiddenDetail)
		}
	}
	return breaches
}
