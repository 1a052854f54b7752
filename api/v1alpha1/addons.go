package v1alpha1

import corev1 "k8s.io/api/core/v1"

// AddOns are what Shardplane runs on the hosted cluster's workers. The network plugin is the tenant's.
type AddOns struct {
	// CoreDNS answers for the domain cluster.local. It is on by default.
	// +optional
	CoreDNS AddOn `json:"coreDNS,omitzero"`

	// KubeProxy implements Services. It is on by default.
	// +optional
	KubeProxy KubeProxy `json:"kubeProxy,omitzero"`

	// Konnectivity carries the apiserver's connections to kubelets, webhooks and aggregated APIs.
	// It is on by default if the spec has an exposure.
	// +optional
	Konnectivity AddOn `json:"konnectivity,omitzero"`
}

// AddOn is one workload in the hosted cluster.
type AddOn struct {
	// Enabled turns it on or off. Turning it off deletes what Shardplane made of it.
	// +optional
	Enabled *bool `json:"enabled,omitempty"`

	// Resources replace the requests and limits of its container.
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
}

// KubeProxy is the AddOn that has settings of its own.
type KubeProxy struct {
	AddOn                `json:",inline"`
	ProgramConfiguration `json:",inline"`
}

// AddOnStatus is the state of one add-on. The condition AddOnsFailing reports on its pods.
type AddOnStatus struct {
	// Name is the add-on's name.
	Name string `json:"name"`

	// Managed is false while the hosted cluster has one of its own, which is left alone.
	Managed bool `json:"managed"`
}
