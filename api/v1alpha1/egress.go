package v1alpha1

// Egress says where the plane's pods may connect to, beside what they need to run. A tenant can aim
// the apiserver at any address with a webhook, so by default it reaches no private one.
type Egress struct {
	// Internet lets the apiserver reach public addresses, but for the management cluster's. It is on by default.
	// +optional
	Internet *bool `json:"internet,omitempty"`

	// Allow opens further destinations to every pod of the plane, and so to its tenants.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Allow []EgressDestination `json:"allow,omitempty"`
}

// EgressDestination is a range of addresses, or the pods of a namespace.
//
// +kubebuilder:validation:XValidation:rule=`has(self.cidr) != has(self.inNamespace)`,message=`needs either cidr or inNamespace; give exactly one`
type EgressDestination struct {
	// CIDR is a range of addresses. Some network plugins take it to mean no pod and no node.
	// +optional
	// +kubebuilder:validation:MaxLength=49
	// +kubebuilder:validation:XValidation:rule=`isCIDR(self)`,message=`is not a CIDR range; write one such as 10.20.0.0/16, or 10.20.0.7/32 for one address`
	// +kubebuilder:validation:XValidation:rule=`!isCIDR(self) || cidr(self) == cidr(self).masked()`,message=`has host bits set`,messageExpression=`'has host bits set; write %s'.format([string(cidr(self).masked())])`
	CIDR string `json:"cidr,omitempty"`

	// InNamespace names a namespace of the management cluster, and stands for all its pods.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule=`self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')`,message=`is not the name of a namespace; use lower-case letters, digits and hyphens`
	InNamespace string `json:"inNamespace,omitempty"`

	// Ports are TCP ports. Behind a Service they are the pods' own. Without any, all ports of every protocol are open.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:Minimum=1
	// +kubebuilder:validation:items:Maximum=65535
	Ports []int32 `json:"ports,omitempty"`
}
