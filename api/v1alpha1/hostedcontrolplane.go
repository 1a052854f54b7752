package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HostedControlPlane is a Kubernetes control plane that runs in its own namespace,
// with its etcd sharded by resource kind.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.components.kubeAPIServer.replicas,statuspath=.status.apiServers.replicas,selectorpath=.status.apiServers.selector
// +kubebuilder:resource:shortName=plane;planes,categories=shardplane
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name=Available,type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name=Progressing,type=string,JSONPath=`.status.conditions[?(@.type=="Progressing")].status`
// +kubebuilder:printcolumn:name=Degraded,type=string,JSONPath=`.status.conditions[?(@.type=="Degraded")].status`
// +kubebuilder:printcolumn:name=Endpoint,type=string,JSONPath=`.status.endpoint`,priority=1
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Available")].message`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule=`size(self.metadata.name) <= 63`,message=`must be at most 63 characters, because it becomes a label value; shorten it`,fieldPath=`.metadata.name`
type HostedControlPlane struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the control plane that its author wants. The operator never writes it.
	// +optional
	// +kubebuilder:default={}
	Spec HostedControlPlaneSpec `json:"spec,omitzero"`

	// Status is what the operator last saw.
	// ---
	// Without the default, kstatus takes a plane that no operator has seen for a ready one.
	// +optional
	// +kubebuilder:default={observedGeneration:0}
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
//
// ---
// A transition rule runs only where both the old and the new object have the field. Every block
// above a fixed field therefore has a default, or a rule of its parent's that covers its absence.
// hack/crdgen adds the rules that depend on the table of routable kinds or on foreign types.
//
// +kubebuilder:validation:XValidation:rule=`!has(self.version) || !self.version.startsWith('v1.33.') || self.networking.serviceNetwork.all(n, !isCIDR(n.cidr) || cidr(n.cidr).prefixLength() >= (n.cidr.contains(':') ? 108 : 12))`,message=`kube-apiserver 1.33 refuses a range of more than 2^20 addresses; use at most a /12 for IPv4 and a /108 for IPv6`,fieldPath=`.networking.serviceNetwork`
// +kubebuilder:validation:XValidation:rule=`!has(self.restore) || has(oldSelf.restore) || oldSelf.?etcd.?managed.?storage.?restoreSnapshotURL.hasValue()`,message=`applies only to a new plane; use shardplane restore to replace the data of this one`,fieldPath=`.restore`
// +kubebuilder:validation:XValidation:rule=`!self.?certificates.?serviceAccountKey.hasValue() || oldSelf.?certificates.?serviceAccountKey.hasValue()`,message=`applies only to a new plane, because issued tokens are signed with the key that it has; remove it`,fieldPath=`.certificates.serviceAccountKey`
// +kubebuilder:validation:XValidation:rule=`!has(self.issuerURL) || self.issuerURL == oldSelf.issuerURL || has(oldSelf.acceptedIssuerURLs) && self.issuerURL in oldSelf.acceptedIssuerURLs && has(self.acceptedIssuerURLs) && oldSelf.issuerURL in self.acceptedIssuerURLs`,message=`cannot be changed after creation in one edit`,messageExpression=`'cannot be changed after creation in one edit, because issued tokens name it; keep %s, or add the new one to acceptedIssuerURLs, and in the next edit let the two change places'.format([oldSelf.issuerURL])`,fieldPath=`.issuerURL`
type HostedControlPlaneSpec struct {
	// Version is the Kubernetes version, from v1.33.0 to v1.37.x. Without it a new plane takes
	// the release's default and keeps that. Raising it upgrades the plane, by one minor version at most.
	// +optional
	// +kubebuilder:validation:MaxLength=32
	Version string `json:"version,omitempty"`

	// ControllerAvailabilityPolicy sets the replicas of the default shard, the API server
	// and the controllers: three of each, or one.
	// +optional
	// +kubebuilder:default=HighlyAvailable
	ControllerAvailabilityPolicy AvailabilityPolicy `json:"controllerAvailabilityPolicy,omitempty"`

	// Networking describes the hosted cluster's networks.
	// +optional
	// +kubebuilder:default={}
	Networking Networking `json:"networking,omitzero"`

	// Exposure says how workers and users reach the plane. Without it, only the management cluster's pods do.
	// +optional
	Exposure *Exposure `json:"exposure,omitempty"`

	// Egress says where the plane's pods may connect to.
	// +optional
	Egress Egress `json:"egress,omitzero"`

	// AddOns are what Shardplane runs on the hosted cluster's workers.
	// +optional
	AddOns AddOns `json:"addOns,omitzero"`

	// Encryption says how Secrets are stored in etcd. By default they are encrypted with a key that Shardplane makes.
	// +optional
	Encryption Encryption `json:"encryption,omitzero"`

	// Etcd says where each kind is stored.
	// +optional
	// +kubebuilder:default={managementType: Managed, managed: {storage: {type: PersistentVolume}}}
	Etcd EtcdSpec `json:"etcd,omitzero"`

	// IssuerURL is the issuer of service account tokens. It can change only to one of AcceptedIssuerURLs.
	// +optional
	// +kubebuilder:default="https://kubernetes.default.svc"
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule=`isURL(self) && self.matches('^https?://[^[:space:],]+$')`,message=`must be one absolute URL, such as https://kubernetes.default.svc`
	IssuerURL string `json:"issuerURL,omitempty"`

	// AcceptedIssuerURLs are further issuers whose tokens are valid, if they are signed with the plane's key.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=4
	// +kubebuilder:validation:items:MaxLength=255
	// +kubebuilder:validation:items:XValidation:rule=`isURL(self) && self.matches('^https?://[^[:space:],]+$')`,message=`must be one absolute URL, such as https://kubernetes.default.svc`
	AcceptedIssuerURLs []string `json:"acceptedIssuerURLs,omitempty"`

	// Configuration tunes the control plane's servers.
	// +optional
	Configuration Configuration `json:"configuration,omitzero"`

	// NodeSelector applies to every pod of the plane.
	// +optional
	// +kubebuilder:validation:MaxProperties=20
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// Tolerations apply to every pod of the plane.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=25
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// Components adjusts the pods of each part of the plane.
	// +optional
	Components Components `json:"components,omitzero"`

	// Certificates says where the plane's authorities come from, and how long certificates last.
	// +optional
	Certificates Certificates `json:"certificates,omitzero"`

	// Healing says how far the managed shards may go to heal themselves.
	// +optional
	Healing Healing `json:"healing,omitzero"`

	// Backups says where the plane's backups go, and when they are taken.
	// +optional
	Backups Backups `json:"backups,omitzero"`

	// Restore gives a new plane the data of a backup or a snapshot. Once that is in place, it has no effect.
	// +optional
	Restore *Restore `json:"restore,omitempty"`

	// Quiesced stops the API server and the controllers, and keeps etcd running. A backup that is
	// then taken has every write, as the last one before a relocation must.
	// +optional
	Quiesced bool `json:"quiesced,omitempty"`

	// Hibernated stops every pod of the plane, the apiservers first. Volumes and keys stay, and shards in memory wake empty.
	// +optional
	Hibernated bool `json:"hibernated,omitempty"`

	// Images overrides where container images come from.
	// +optional
	Images Images `json:"images,omitzero"`

	// PullSecret names a Secret in the plane's namespace that every pod pulls images with.
	// +optional
	PullSecret *corev1.LocalObjectReference `json:"pullSecret,omitempty"`

	// PausedUntil stops the operator from changing the plane: "true", or an RFC 3339 time.
	// "false" means not paused.
	// +optional
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:XValidation:rule=`self in ['true', 'false', 'True', 'False'] || (self.matches('^[0-9-]{10}T[0-9:]{8}([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$') && !format.datetime().validate(self).hasValue())`,message=`must be "true", "false" or an RFC 3339 time, such as 2030-01-31T08:00:00Z`
	PausedUntil string `json:"pausedUntil,omitempty"`

	// DeletionPolicy says what becomes of the volumes, keys and record when the plane is deleted.
	// +optional
	// +kubebuilder:default=Retain
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// AdoptRetainedData lets this plane take over the volumes, keys and record that a
	// deleted plane left in the namespace.
	// +optional
	AdoptRetainedData bool `json:"adoptRetainedData,omitempty"`
}

// AvailabilityPolicy says how many replicas a plane's components have.
// +kubebuilder:validation:Enum=HighlyAvailable;SingleReplica
type AvailabilityPolicy string

// The availability policies.
const (
	HighlyAvailable AvailabilityPolicy = "HighlyAvailable"
	SingleReplica   AvailabilityPolicy = "SingleReplica"
)

// DeletionPolicy says whether a plane's data outlives it.
// +kubebuilder:validation:Enum=Retain;Delete
type DeletionPolicy string

// The deletion policies.
const (
	RetainData DeletionPolicy = "Retain"
	DeleteData DeletionPolicy = "Delete"
)

// Networking describes the hosted cluster's networks.
//
// +kubebuilder:validation:XValidation:rule=`!has(oldSelf.clusterNetwork) || has(self.clusterNetwork) && self.clusterNetwork == oldSelf.clusterNetwork`,message=`cannot be changed once it is set, because nodes hold ranges from it; keep it as it was`,fieldPath=`.clusterNetwork`
type Networking struct {
	// ServiceNetwork holds the range of Service addresses, or one range per IP family
	// with the primary family first.
	// +optional
	// +listType=atomic
	// +kubebuilder:default={{cidr: "10.96.0.0/16"}}
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:XValidation:rule=`size(self) < 2 || self[0].cidr.contains(':') != self[1].cidr.contains(':')`,message=`has two ranges of one IP family; list one range, or one IPv4 and one IPv6 range`
	// +kubebuilder:validation:XValidation:rule=`self == oldSelf`,message=`cannot be changed after creation, because Services hold addresses from it; keep the ranges and their order`
	ServiceNetwork []ServiceNetworkEntry `json:"serviceNetwork,omitempty"`

	// ClusterNetwork holds the range of pod addresses, or one range per IP family. Each node is
	// given a part of it. Leave it out if the network plugin hands out addresses by itself.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=2
	ClusterNetwork []ClusterNetworkEntry `json:"clusterNetwork,omitempty"`
}

// ClusterNetworkEntry is one range of pod addresses.
type ClusterNetworkEntry struct {
	// CIDR is the range.
	// +kubebuilder:validation:MaxLength=49
	CIDR string `json:"cidr"`

	// HostPrefix is the length of each node's part: by default 24 for IPv4 and 64 for IPv6.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=126
	HostPrefix int32 `json:"hostPrefix,omitempty"`
}

// ServiceNetworkEntry is one range of Service addresses.
type ServiceNetworkEntry struct {
	// CIDR is the range, from /2 to /29 for IPv4 and from /64 to /125 for IPv6. Kubernetes 1.33
	// takes at most a /12 and a /108.
	// +kubebuilder:validation:MaxLength=49
	// +kubebuilder:validation:XValidation:rule=`isCIDR(self)`,message=`is not a CIDR range; write one such as 10.96.0.0/16 or fd00:10:96::/112`
	// +kubebuilder:validation:XValidation:rule=`!isCIDR(self) || cidr(self) == cidr(self).masked()`,message=`has host bits set`,messageExpression=`'has host bits set; write %s'.format([string(cidr(self).masked())])`
	// +kubebuilder:validation:XValidation:rule=`!isCIDR(self) || (self.contains(':') ? cidr(self).prefixLength() >= 64 && cidr(self).prefixLength() <= 125 : cidr(self).prefixLength() >= 2 && cidr(self).prefixLength() <= 29)`,message=`kube-apiserver cannot allocate from a range of this size; use /2 to /29 for IPv4, or /64 to /125 for IPv6`
	CIDR string `json:"cidr"`
}

// Images overrides where container images come from.
type Images struct {
	// Mirror replaces the registry of every upstream image that is not named below.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^[:space:]]+$`
	Mirror string `json:"mirror,omitempty"`

	// Etcd is the image of every managed etcd member.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^[:space:]]+$`
	Etcd string `json:"etcd,omitempty"`

	// KubeAPIServer is the image of kube-apiserver.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^[:space:]]+$`
	KubeAPIServer string `json:"kubeAPIServer,omitempty"`

	// KubeControllerManager is the image of kube-controller-manager.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^[:space:]]+$`
	KubeControllerManager string `json:"kubeControllerManager,omitempty"`

	// KubeScheduler is the image of kube-scheduler.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^[:space:]]+$`
	KubeScheduler string `json:"kubeScheduler,omitempty"`

	// KonnectivityServer is the image of Konnectivity's server.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^[:space:]]+$`
	KonnectivityServer string `json:"konnectivityServer,omitempty"`

	// KonnectivityAgent is the image of its agent, which workers pull.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^[:space:]]+$`
	KonnectivityAgent string `json:"konnectivityAgent,omitempty"`

	// KubeProxy is the image of kube-proxy, which workers pull.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^[:space:]]+$`
	KubeProxy string `json:"kubeProxy,omitempty"`

	// CoreDNS is the image of CoreDNS, which workers pull.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^[:space:]]+$`
	CoreDNS string `json:"coreDNS,omitempty"`

	// Relay is a copy of Shardplane's image that workers can pull, for the relay on each node. By default they pull the plane's own.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^[:space:]]+$`
	Relay string `json:"relay,omitempty"`

	// Shardplane is the image of the init containers, the sidecar and the relay. Without it, a workload
	// takes the operator's image when its pod template changes for another reason.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^[:space:]]+$`
	Shardplane string `json:"shardplane,omitempty"`
}
