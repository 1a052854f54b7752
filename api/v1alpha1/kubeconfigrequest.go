package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AdminsGroup is the group of the administrator's kubeconfig. A ClusterRoleBinding of that name makes it cluster-admin.
const AdminsGroup = "shardplane:cluster-admins"

// KubeconfigRequest asks for a client certificate of the plane in its namespace. It holds no private key,
// and the operator deletes it when the certificate expires.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=shardplane
// +kubebuilder:printcolumn:name=User,type=string,JSONPath=`.spec.user`
// +kubebuilder:printcolumn:name=Groups,type=string,JSONPath=`.spec.groups`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Expires,type=string,JSONPath=`.status.expirationTime`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type KubeconfigRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what is asked for.
	// +kubebuilder:validation:XValidation:rule=`self == oldSelf`,message=`cannot be changed; make another request`
	Spec KubeconfigRequestSpec `json:"spec"`

	// Status is the operator's answer.
	// +optional
	Status KubeconfigRequestStatus `json:"status,omitzero"`
}

// KubeconfigRequestList is a list of KubeconfigRequests.
//
// +kubebuilder:object:root=true
type KubeconfigRequestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []KubeconfigRequest `json:"items"`
}

// Identity is whom the hosted cluster takes a client for. It has only the rights that RBAC there gives it.
type Identity struct {
	// User is the user's name. Those that begin with system: are refused.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	User string `json:"user"`

	// Groups are the user's groups, with the same limit.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=253
	Groups []string `json:"groups,omitempty"`
}

// KubeconfigRequestSpec describes a certificate.
type KubeconfigRequestSpec struct {
	// Plane is the name of the namespace's HostedControlPlane.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Plane string `json:"plane"`

	Identity `json:",inline"`

	// ExpirationSeconds is how long the certificate lasts: by default eight hours, and at most a year.
	// +optional
	// +kubebuilder:default=28800
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=31536000
	ExpirationSeconds int32 `json:"expirationSeconds,omitempty"`

	// PublicKey is the key to certify, as `openssl pkey -pubout` writes it: ECDSA, or RSA of at least 2048 bits.
	// +kubebuilder:validation:MaxLength=4096
	PublicKey string `json:"publicKey"`
}

// KubeconfigRequestStatus has all that a kubeconfig needs beside the private key.
type KubeconfigRequestStatus struct {
	// Phase is Succeeded or Failed, once the operator has answered.
	// +optional
	Phase RequestPhase `json:"phase,omitempty"`

	// Message says why it has failed.
	// +optional
	Message string `json:"message,omitempty"`

	// Certificate is the client's, in PEM.
	// +optional
	Certificate string `json:"certificate,omitempty"`

	// CertificateAuthority has those that the plane's API is trusted by, in PEM.
	// +optional
	CertificateAuthority string `json:"certificateAuthority,omitempty"`

	// Server is the URL of that API.
	// +optional
	Server string `json:"server,omitempty"`

	// ExpirationTime is when the certificate ends, and the request is deleted. One that has failed stays for an hour.
	// +optional
	ExpirationTime metav1.Time `json:"expirationTime,omitzero"`
}
