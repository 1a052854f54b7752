package writer

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func findService(objects []client.Object, name string) *corev1.Service {
	for _, obj := range objects {
		if service, ok := obj.(*corev1.Service); ok && service.Name == name {
			return service
		}
	}
	return nil
}

func portOf(service *corev1.Service, name string) (corev1.ServicePort, error) {
	i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == name })
	if i < 0 {
		return corev1.ServicePort{}, fmt.Errorf("the Service %s has no port named %q", service.Name, name)
	}
	return service.Spec.Ports[i], nil
}

// selected returns the pod template of a workload whose pods service selects, else nil.
func selected(service *corev1.Service, obj client.Object) *corev1.PodTemplateSpec {
	var pod *corev1.PodTemplateSpec
	switch workload := obj.(type) {
	case *appsv1.StatefulSet:
		pod = &workload.Spec.Template
	case *appsv1.Deployment:
		pod = &workload.Spec.Template
	case *appsv1.DaemonSet:
		pod = &workload.Spec.Template
	}
	if pod == nil || len(service.Spec.Selector) == 0 {
		return nil
	}
	for key, value := range service.Spec.Selector {
		if key == appsv1.StatefulSetPodNameLabel && strings.HasPrefix(value, obj.GetName()+"-") || key == appsv1.PodIndexLabel {
			continue // the controller adds these
		}
		if have, ok := pod.Labels[key]; !ok || have != value {
			return nil
		}
	}
	return pod
}

// writerService narrows all to one port and to the first pod of its StatefulSet. Without a
// StatefulSet it returns nil.
func writerService(objects []client.Object, all *corev1.Service, port corev1.ServicePort) (*corev1.Service, error) {
	var set *appsv1.StatefulSet
	for _, obj := range objects {
		if candidate, ok := obj.(*appsv1.StatefulSet); ok && selected(all, obj) != nil {
			if set != nil {
				return nil, fmt.Errorf("the Service %s selects both %s and %s; narrow it to one StatefulSet", all.Name, set.Name, candidate.Name)
			}
			set = candidate
		}
	}
	if set == nil {
		return nil, nil
	}
	name := ServiceName(all.Name)
	if problems := validation.IsDNS1035Label(name); len(problems) > 0 {
		return nil, fmt.Errorf("%q cannot name a Service: %s", name, strings.Join(problems, "; "))
	}
	first, _ := firstPod(set)
	port.NodePort = 0
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: all.Namespace, Name: name},
		Spec: corev1.ServiceSpec{
			Selector:       labels.Merge(all.Spec.Selector, labels.Set{appsv1.StatefulSetPodNameLabel: first}),
			Ports:          []corev1.ServicePort{port},
			IPFamilyPolicy: all.Spec.IPFamilyPolicy,
			IPFamilies:     all.Spec.IPFamilies,
		},
	}, nil
}

func firstPod(set *appsv1.StatefulSet) (name, ordinal string) {
	ordinal = fmt.Sprint(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	return set.Name + "-" + ordinal, ordinal
}

// checkFirstPod fails if the component's own writer's Service leads to a StatefulSet, and not to its first pod alone.
func checkFirstPod(objects []client.Object, one *corev1.Service) error {
	for _, obj := range objects {
		set, ok := obj.(*appsv1.StatefulSet)
		if !ok || selected(one, set) == nil {
			continue
		}
		first, ordinal := firstPod(set)
		name, byName := one.Spec.Selector[appsv1.StatefulSetPodNameLabel]
		index, byIndex := one.Spec.Selector[appsv1.PodIndexLabel]
		if !byName && !byIndex || byName && name != first || byIndex && index != ordinal {
			return fmt.Errorf("the Service %s must select only the first pod of %s; narrow its selector with %s: %s",
				one.Name, set.Name, appsv1.StatefulSetPodNameLabel, first)
		}
	}
	return nil
}

// checkProxy fails unless the ports reach the proxy in every workload that service selects.
func (a API) checkProxy(objects []client.Object, service *corev1.Service, ports ...corev1.ServicePort) error {
	checked := false
	for _, obj := range objects {
		pod := selected(service, obj)
		if pod == nil {
			continue
		}
		checked = true
		for _, port := range ports {
			if a.Proxy != "" && !slices.Equal(listeners(&pod.Spec, port), []string{a.Proxy}) {
				return fmt.Errorf("port %q of the Service %s would go around the proxy of %s; its targetPort must be a port that only the container %q declares",
					port.Name, service.Name, obj.GetName(), a.Proxy)
			}
		}
	}
	if !checked {
		return fmt.Errorf("the Service %s selects no workload of the component; use labels of its pod template", service.Name)
	}
	return nil
}

// listeners names the containers that declare a Service port's target.
func listeners(pod *corev1.PodSpec, port corev1.ServicePort) (names []string) {
	target := port.TargetPort
	if target == (intstr.IntOrString{}) {
		target = intstr.FromInt32(port.Port)
	}
	isTarget := func(p corev1.ContainerPort) bool {
		return target == intstr.FromString(p.Name) || target == intstr.FromInt32(p.ContainerPort)
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		if slices.ContainsFunc(c.Ports, isTarget) {
			names = append(names, c.Name)
		}
	}
	return names
}
