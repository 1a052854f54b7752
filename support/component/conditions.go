package component

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const gatewayGroup = "gateway.networking.k8s.io"

// vitalConditions are those that, by convention, a working custom resource never has as False.
var vitalConditions = []string{"Ready", "Available", "Accepted", "Admitted", "Programmed", "ResolvedRefs"}

type conditions struct {
	Conditions []struct {
		Type, Reason, Message string
		Status                metav1.ConditionStatus
		ObservedGeneration    int64
	}
}

// conditionHealth judges a custom resource, whose Go type the engine does not know.
func conditionHealth(kind schema.GroupKind, live client.Object) Health {
	var obj struct {
		Status struct {
			conditions
			// A route has conditions for each Gateway, and OpenShift's for each router.
			Parents, Ingress []conditions
		}
	}
	// A status of another shape follows no convention, so what was understood of it must do.
	if data, err := json.Marshal(live); err == nil {
		_ = json.Unmarshal(data, &obj)
	}
	for _, group := range slices.Concat([]conditions{obj.Status.conditions}, obj.Status.Parents, obj.Status.Ingress) {
		for _, c := range group.Conditions {
			stale := c.ObservedGeneration != 0 && c.ObservedGeneration < live.GetGeneration()
			if c.Status == metav1.ConditionFalse && !stale && slices.Contains(vitalConditions, c.Type) {
				return Health{Problem: "has " + c.Type + "=False" + because(c.Reason, c.Message)}
			}
		}
	}
	if kind.Group == gatewayGroup && strings.HasSuffix(kind.Kind, "Route") && len(obj.Status.Parents) == 0 {
		return Health{Ready: true, Note: "has not been accepted by any Gateway"}
	}
	return healthy
}
