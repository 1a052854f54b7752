package v1alpha1

// ConditionExposed is true once the API serves at status.endpoint. Only a plane with spec.exposure has it.
const ConditionExposed = "Exposed"

// Exposure says how workers and users reach the plane.
//
// +kubebuilder:validation:XValidation:rule=`has(self.host) || !(self.type in ['NodePort', 'Ingress', 'TLSRoute'])`,message=`is required for this type; give the name or address by which workers reach the nodes, the ingress controller or the Gateway`,fieldPath=`.host`
// +kubebuilder:validation:XValidation:rule=`has(self.gateway) == (self.type == 'TLSRoute')`,message=`is required when type is TLSRoute, and allowed only then`,fieldPath=`.gateway`
// +kubebuilder:validation:XValidation:rule=`!has(self.className) || self.type in ['LoadBalancer', 'Ingress']`,message=`is allowed only when type is LoadBalancer or Ingress; remove it`,fieldPath=`.className`
// +kubebuilder:validation:XValidation:rule=`!has(self.sourceRanges) || self.type == 'LoadBalancer'`,message=`is allowed only when type is LoadBalancer; remove it`,fieldPath=`.sourceRanges`
// +kubebuilder:validation:XValidation:rule=`self.type != 'LoadBalancer' || oldSelf.type != 'LoadBalancer' || (has(self.className) ? has(oldSelf.className) && self.className == oldSelf.className : !has(oldSelf.className))`,message=`cannot be changed, because a Service keeps its load balancer's class; change the type to ClusterIP first`,fieldPath=`.className`
type Exposure struct {
	// Type is the kind of object that brings connections in. TLS always ends at the plane.
	// +optional
	// +kubebuilder:default=ClusterIP
	Type ExposureType `json:"type,omitempty"`

	Entrance `json:",inline"`

	// ExtraNames are further names and IP addresses for the API's certificate.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=253
	ExtraNames []string `json:"extraNames,omitempty"`

	// ClassName is the class of the load balancers or of the Ingresses.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ClassName string `json:"className,omitempty"`

	// SourceRanges are the only CIDR ranges that the load balancers admit.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=49
	SourceRanges []string `json:"sourceRanges,omitempty"`

	// Gateway is the one that the TLSRoutes attach to. It needs a TLS listener in Passthrough mode.
	// +optional
	Gateway *GatewayReference `json:"gateway,omitempty"`

	// Tunnel is where Konnectivity's agents connect.
	// +optional
	Tunnel Entrance `json:"tunnel,omitzero"`

	// Relay is where the hosted cluster's pods reach the API, for the types that route by name.
	// +optional
	Relay Entrance `json:"relay,omitzero"`
}

// ExposureType is a way into the management cluster.
// +kubebuilder:validation:Enum=ClusterIP;NodePort;LoadBalancer;TLSRoute;Ingress;Route
type ExposureType string

// The exposure types.
const (
	ExposeClusterIP    ExposureType = "ClusterIP"
	ExposeNodePort     ExposureType = "NodePort"
	ExposeLoadBalancer ExposureType = "LoadBalancer"
	ExposeTLSRoute     ExposureType = "TLSRoute"
	ExposeIngress      ExposureType = "Ingress"
	ExposeRoute        ExposureType = "Route"
)

// RoutesByName reports whether connections are told apart by the server name in their TLS handshake.
func (t ExposureType) RoutesByName() bool {
	return t == ExposeTLSRoute || t == ExposeIngress || t == ExposeRoute
}

// Entrance is where one of the plane's servers is reached from outside.
type Entrance struct {
	// Host is the DNS name or IP address that clients dial. Without it, the Service's or the Route's own is used.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Host string `json:"host,omitempty"`

	// Port is the one that clients dial. For NodePort it is the node port to ask for.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`

	// Annotations go on the Service. A TLSRoute, an Ingress or a Route takes only those of ExternalDNS.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Annotations map[string]string `json:"annotations,omitempty"`
}

// GatewayReference names a listener of a Gateway.
type GatewayReference struct {
	// Name is the Gateway's.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// Namespace is the Gateway's, if it is not the plane's. The Gateway decides whose routes it takes.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`

	// SectionName picks one listener.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	SectionName string `json:"sectionName,omitempty"`
}
