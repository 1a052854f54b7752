package v1alpha1

import corev1 "k8s.io/api/core/v1"

// Components holds the pod settings of each part of the plane.
type Components struct {
	// Etcd applies to every managed shard.
	// +optional
	Etcd *PodSettings `json:"etcd,omitempty"`
}

// PodSettings adjust a component's pods.
type PodSettings struct {
	// Resources replace the requests and limits of the component's main container.
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
}
