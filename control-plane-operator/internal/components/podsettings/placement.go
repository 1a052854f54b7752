package podsettings

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
)

func checkPlacement(at place, pod *corev1.PodSpec) {
	// A plane's spec has these two fields where a pod has them.
	place{faults: at.faults}.adopt(shard.Check(&v1alpha1.HostedControlPlaneSpec{NodeSelector: pod.NodeSelector, Tolerations: pod.Tolerations}))
	checkSpread(at.child("topologySpreadConstraints"), pod.TopologySpreadConstraints)
	if pod.Affinity == nil {
		return
	}
	at = at.child("affinity")
	if a := pod.Affinity.NodeAffinity; a != nil {
		checkNodeAffinity(at.child("nodeAffinity"), a)
	}
	if a := pod.Affinity.PodAffinity; a != nil {
		checkPodAffinity(at.child("podAffinity"), *a)
	}
	if a := pod.Affinity.PodAntiAffinity; a != nil {
		checkPodAffinity(at.child("podAntiAffinity"), corev1.PodAffinity(*a))
	}
}

const (
	required  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferred = "preferredDuringSchedulingIgnoredDuringExecution"
)

var nodeOperators = map[corev1.NodeSelectorOperator]selection.Operator{
	corev1.NodeSelectorOpIn: selection.In, corev1.NodeSelectorOpNotIn: selection.NotIn,
	corev1.NodeSelectorOpExists: selection.Exists, corev1.NodeSelectorOpDoesNotExist: selection.DoesNotExist,
	corev1.NodeSelectorOpGt: selection.GreaterThan, corev1.NodeSelectorOpLt: selection.LessThan,
}

func checkNodeAffinity(at place, a *corev1.NodeAffinity) {
	check := func(at place, term corev1.NodeSelectorTerm) {
		exactlyOne(at, term, []string{"matchExpressions"})
		for i, e := range term.MatchExpressions {
			at := at.child("matchExpressions").index(i)
			if operator, known := nodeOperators[e.Operator]; !known {
				at.child("operator").refuse("%.80q is not allowed; use In, NotIn, Exists, DoesNotExist, Gt or Lt", e.Operator)
			} else if _, err := labels.NewRequirement(e.Key, operator, e.Values); err != nil {
				at.refuse("%v", err)
			}
		}
	}
	if selector := a.RequiredDuringSchedulingIgnoredDuringExecution; selector != nil {
		at := at.child(required + ".nodeSelectorTerms")
		at.require(len(selector.NodeSelectorTerms) > 0, "is empty; add a term")
		for i, term := range selector.NodeSelectorTerms {
			check(at.index(i), term)
		}
	}
	for i, term := range a.PreferredDuringSchedulingIgnoredDuringExecution {
		at := at.child(preferred).index(i)
		within(at.child("weight"), &term.Weight, 1, 100)
		check(at.child("preference"), term.Preference)
	}
}

func checkPodAffinity(at place, a corev1.PodAffinity) {
	check := func(at place, term corev1.PodAffinityTerm) {
		only(at, term, "topologyKey", "labelSelector", "namespaces", "namespaceSelector")
		at.child("topologyKey").valid(term.TopologyKey, validation.IsQualifiedName)
		checkSelector(at, "labelSelector", term.LabelSelector)
		checkSelector(at, "namespaceSelector", term.NamespaceSelector)
		for _, namespace := range term.Namespaces {
			at.child("namespaces").valid(namespace, validation.IsDNS1123Label)
		}
	}
	for i, term := range a.RequiredDuringSchedulingIgnoredDuringExecution {
		check(at.child(required).index(i), term)
	}
	for i, term := range a.PreferredDuringSchedulingIgnoredDuringExecution {
		at := at.child(preferred).index(i)
		within(at.child("weight"), &term.Weight, 1, 100)
		check(at.child("podAffinityTerm"), term.PodAffinityTerm)
	}
}

func checkSpread(at place, constraints []corev1.TopologySpreadConstraint) {
	key := func(c corev1.TopologySpreadConstraint) string { return c.TopologyKey }
	additions(at, nil, constraints, key, "", func(at place, c corev1.TopologySpreadConstraint) {
		only(at, c, "topologyKey", "maxSkew", "whenUnsatisfiable", "labelSelector", "minDomains", "matchLabelKeys", "nodeTaintsPolicy")
		if c.NodeTaintsPolicy != nil {
			oneOf(at.child("nodeTaintsPolicy"), *c.NodeTaintsPolicy, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore)
		}
		for _, key := range c.MatchLabelKeys {
			at := at.child("matchLabelKeys")
			oneOf(at, key, controllerLabels...)
			at.require(c.LabelSelector != nil && !selectsBy(c.LabelSelector, key), "needs a labelSelector that does not have %.80q too", key)
		}
		at.valid(c.TopologyKey, validation.IsQualifiedName)
		within(at.child("maxSkew"), &c.MaxSkew, 1, math.MaxInt32)
		oneOf(at.child("whenUnsatisfiable"), c.WhenUnsatisfiable, corev1.DoNotSchedule, corev1.ScheduleAnyway)
		within(at.child("minDomains"), c.MinDomains, 1, math.MaxInt32)
		at.child("minDomains").require(c.MinDomains == nil || c.WhenUnsatisfiable == corev1.DoNotSchedule, "needs whenUnsatisfiable: DoNotSchedule; set that or remove it")
		checkSelector(at, "labelSelector", c.LabelSelector)
	})
}

func selectsBy(selector *metav1.LabelSelector, key string) bool {
	_, found := selector.MatchLabels[key]
	return found || slices.ContainsFunc(selector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool { return e.Key == key })
}

func checkSelector(at place, name string, selector *metav1.LabelSelector) {
	at.adopt(metav1validation.ValidateLabelSelector(selector, metav1validation.LabelSelectorValidationOptions{}, field.NewPath(name)))
}
