package v1alpha1

import (
	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HostedControlPlane is a Kubernetes control plane that runs in its own namespace,
// with its etcd sharded by resource kind.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type HostedControlPlane struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   HostedControlPlaneSpec   `json:"spec,omitzero"`
	Status HostedControlPlaneStatus `json:"status,omitzero"`
}

// HostedControlPlaneList is a list of HostedControlPlanes.
//
// +kubebuilder:object:root=true
type HostedControlPlaneList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []HostedControlPlane `json:"items"`
}

// HostedControlPlaneSpec is the control plane that its author wants.
type HostedControlPlaneSpec struct {
	// Version is the Kubernetes version, such as v1.34.3. Without it a new plane takes
	// the release's default and keeps that.
	Version string `json:"version,omitempty"`

	// ControllerAvailabilityPolicy sets the replicas of the default shard, the API server
	// and the controllers: three of each, or one.
	ControllerAvailabilityPolicy AvailabilityPolicy `json:"controllerAvailabilityPolicy,omitempty"`

	// Networking describes the hosted cluster's networks.
	Networking Networking `json:"networking,omitzero"`

	// Etcd says where each kind is stored.
	Etcd EtcdSpec `json:"etcd,omitzero"`

	// IssuerURL is the issuer of service account tokens.
	IssuerURL string `json:"issuerURL,omitempty"`

	// Configuration tunes the control plane's servers.
	Configuration Configuration `json:"configuration,omitzero"`

	// NodeSelector applies to every pod of the plane.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// Tolerations apply to every pod of the plane.
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// Images overrides where container images come from.
	Images Images `json:"images,omitzero"`

	// PullSecret names a Secret in the plane's namespace that every pod pulls images with.
	PullSecret *corev1.LocalObjectReference `json:"pullSecret,omitempty"`

	// PausedUntil stops the operator from changing the plane: "true", or an RFC 3339 time.
	PausedUntil string `json:"pausedUntil,omitempty"`

	// DeletionPolicy says what becomes of the volumes, keys and record when the plane is deleted.
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// AdoptRetainedData lets this plane take over the volumes, keys and record that a
	// deleted plane left in the namespace.
	AdoptRetainedData bool `json:"adoptRetainedData,omitempty"`
}

// AvailabilityPolicy says how many replicas a plane's components have.
type AvailabilityPolicy string

// The availability policies.
const (
	HighlyAvailable AvailabilityPolicy = "HighlyAvailable"
	SingleReplica   AvailabilityPolicy = "SingleReplica"
)

// DeletionPolicy says whether a plane's data outlives it.
type DeletionPolicy string

// The deletion policies.
const (
	RetainData DeletionPolicy = "Retain"
	DeleteData DeletionPolicy = "Delete"
)

// Networking describes the hosted cluster's networks.
type Networking struct {
	// ServiceNetwork holds the range of Service addresses, or one range per IP family.
	ServiceNetwork []ServiceNetworkEntry `json:"serviceNetwork,omitempty"`
}

// ServiceNetworkEntry is one range of Service addresses.
type ServiceNetworkEntry struct {
	// CIDR is the range, such as 10.96.0.0/16.
	CIDR string `json:"cidr"`
}

// Configuration tunes the control plane's servers.
type Configuration struct {
	// APIServer tunes kube-apiserver.
	APIServer APIServerConfiguration `json:"apiServer,omitzero"`
}

// APIServerConfiguration tunes kube-apiserver.
type APIServerConfiguration struct {
	// TLSSecurityProfile sets the TLS versions and ciphers of every server in the plane,
	// etcd included. The default is Intermediate.
	TLSSecurityProfile *configv1.TLSSecurityProfile `json:"tlsSecurityProfile,omitempty"`
}

// Images overrides where container images come from.
type Images struct {
	// Mirror replaces the registry of every upstream image that is not named below.
	Mirror string `json:"mirror,omitempty"`
	// Etcd is the image of every managed etcd member.
	Etcd string `json:"etcd,omitempty"`
	// KubeAPIServer is the image of kube-apiserver.
	KubeAPIServer string `json:"kubeAPIServer,omitempty"`
	// KubeControllerManager is the image of kube-controller-manager.
	KubeControllerManager string `json:"kubeControllerManager,omitempty"`
	// KubeScheduler is the image of kube-scheduler.
	KubeScheduler string `json:"kubeScheduler,omitempty"`
	// Shardplane is the image of the init containers and the sidecar. Without it, pods take
	// the operator's image whenever they restart for another reason.
	Shardplane string `json:"shardplane,omitempty"`
}
