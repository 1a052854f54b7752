package addons

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
)

// survey is how an add-on stands in the fleet. Planes go by their namespace.
type survey struct {
	// revision is empty while the add-on is invalid or is being deleted.
	revision  string
	selected  []string
	installed map[string]installation
	deleting  bool
	invalid   field.ErrorList
}

// status is pure.
func (s survey) status(addOn *v1alpha1.ControlPlaneAddOn) v1alpha1.ControlPlaneAddOnStatus {
	var behind, halting []string
	surplus := maps.Clone(s.installed)
	for _, namespace := range s.selected {
		have := s.installed[namespace]
		if have.revision != s.revision || have.turn != "" {
			behind = append(behind, namespace)
		}
		if have.revision == s.revision && have.turn == failing {
			halting = append(halting, namespace)
		}
		delete(surplus, namespace)
	}
	status := v1alpha1.ControlPlaneAddOnStatus{
		ObservedGeneration: addOn.Generation, Revision: s.revision, Conditions: slices.Clone(addOn.Status.Conditions),
		Planes: int32(len(s.selected)), UpdatedPlanes: int32(len(s.selected) - len(behind)),
	}
	holds, cause := v1alpha1.ConditionReady, metav1.Condition{Reason: "RolledOut", Message: "every plane that it selects has taken it"}
	say := func(kind, reason, format string, args ...any) {
		holds, cause.Reason, cause.Message = kind, reason, fmt.Sprintf(format, args...)
	}
	switch {
	case !s.deleting && len(s.invalid) > 0:
		say(v1alpha1.ConditionStalled, conditions.ReasonInvalidSpec, "%.1000v; planes keep what they have", s.invalid.ToAggregate())
	case len(halting) > 0:
		say(v1alpha1.ConditionStalled, v1alpha1.ReasonRolloutHalted, "it is failing in %s; the plane's status says why", some(halting))
	case len(behind) > 0:
		say(v1alpha1.ConditionReconciling, v1alpha1.ReasonRolling, "it has yet to roll through %s", some(behind))
	case len(surplus) > 0:
		say(v1alpha1.ConditionReconciling, "Removing", "it has yet to be removed from %s", some(slices.Sorted(maps.Keys(surplus))))
	}
	conditions.SetSummary(&status.Conditions, holds, cause, addOn.Generation)
	return status
}

func some(namespaces []string) string {
	const most = 3
	if len(namespaces) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(namespaces[:most], ", "), len(namespaces)-most)
	}
	return strings.Join(namespaces, ", ")
}
