package stateful

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// governingService returns the Service that gives the pods their DNS names, from among the
// rendered ones or new, and sets serviceName.
func governingService(set *appsv1.StatefulSet, rendered []*corev1.Service) (*corev1.Service, field.ErrorList) {
	path := field.NewPath("spec", "serviceName")
	if set.Spec.ServiceName == "" {
		headless := slices.DeleteFunc(slices.Clone(rendered), func(s *corev1.Service) bool { return s.Spec.ClusterIP != corev1.ClusterIPNone })
		switch len(headless) {
		case 0:
			set.Spec.ServiceName = set.Name + "-headless"
		case 1:
			set.Spec.ServiceName = headless[0].Name
		default:
			return nil, field.ErrorList{field.Required(path, "the component renders several headless Services; name one")}
		}
	}
	name := set.Spec.ServiceName
	i := slices.IndexFunc(rendered, func(s *corev1.Service) bool { return s.Name == name })
	switch {
	case i < 0:
		return headlessService(set), invalidName(path, name, validation.IsDNS1035Label(name))
	case rendered[i].Spec.ClusterIP != corev1.ClusterIPNone:
		return nil, field.ErrorList{field.Invalid(path, name, "that Service is not headless; give it clusterIP: None, or name another")}
	}
	return rendered[i], nil
}

func headlessService(set *appsv1.StatefulSet) *corev1.Service {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: set.Spec.ServiceName},
		// Replicas often must find each other before they can be ready.
		Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, PublishNotReadyAddresses: true},
	}
	if selector := set.Spec.Selector; selector != nil {
		service.Spec.Selector = selector.MatchLabels
		if len(selector.MatchExpressions) > 0 { // which a Service cannot say
			service.Spec.Selector = labels.Set{StorageIDLabel: set.Name}
		}
	}
	// Named ports become SRV records.
	for _, container := range set.Spec.Template.Spec.Containers {
		for _, p := range container.Ports {
			port := corev1.ServicePort{Name: p.Name, Port: p.ContainerPort, Protocol: cmp.Or(p.Protocol, corev1.ProtocolTCP)}
			taken := slices.ContainsFunc(service.Spec.Ports, func(other corev1.ServicePort) bool {
				return other.Name == port.Name || other.Port == port.Port && other.Protocol == port.Protocol
			})
			if port.Name != "" && !taken {
				service.Spec.Ports = append(service.Spec.Ports, port)
			}
		}
	}
	return service
}
