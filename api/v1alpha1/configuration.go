package v1alpha1

import (
	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Configuration tunes the control plane's servers.
type Configuration struct {
	// APIServer tunes kube-apiserver.
	// +optional
	APIServer APIServerConfiguration `json:"apiServer,omitzero"`

	// ControllerManager tunes kube-controller-manager.
	// +optional
	ControllerManager ProgramConfiguration `json:"controllerManager,omitzero"`

	// Scheduler tunes kube-scheduler.
	// +optional
	Scheduler ProgramConfiguration `json:"scheduler,omitzero"`
}

// ProgramConfiguration adds to the command line of one of Kubernetes' programs.
type ProgramConfiguration struct {
	// FeatureGates turns gates on or off by name.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	FeatureGates map[string]bool `json:"featureGates,omitempty"`

	// Flags are further flags by name, without dashes in front. Those that routing, TLS or
	// encryption rest on are refused. Each value may have 4 KiB.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	Flags map[string]string `json:"flags,omitempty"`
}

// APIServerConfiguration tunes kube-apiserver.
type APIServerConfiguration struct {
	ProgramConfiguration `json:",inline"`

	// TLSSecurityProfile sets the TLS versions and ciphers of every server in the plane,
	// etcd included. Its type is Old, Intermediate (the default), Modern, or Custom with
	// custom.ciphers and custom.minTLSVersion, as in OpenShift.
	// +optional
	TLSSecurityProfile *configv1.TLSSecurityProfile `json:"tlsSecurityProfile,omitempty"`

	// Audit turns on the audit log.
	// +optional
	Audit *Audit `json:"audit,omitempty"`

	// Authentication admits further users.
	// +optional
	Authentication Authentication `json:"authentication,omitzero"`
}

// Audit says which requests are recorded, and where.
type Audit struct {
	// Policy is an audit.k8s.io/v1 Policy of up to 64 KiB. Its apiVersion and kind may be left out.
	// +kubebuilder:pruning:PreserveUnknownFields
	Policy runtime.RawExtension `json:"policy"`

	// Webhook gets the events. Without it, they go to the apiserver's standard output.
	// +optional
	Webhook *AuditWebhook `json:"webhook,omitempty"`
}

// AuditWebhook is a server that takes audit events.
type AuditWebhook struct {
	// URL is where the apiserver posts them, over https.
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url"`

	// SecretName names a Secret in the plane's namespace with any of the keys ca.crt, tls.crt and tls.key, and token.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	SecretName string `json:"secretName,omitempty"`
}

// Authentication is the part of Kubernetes' AuthenticationConfiguration that a spec may set.
type Authentication struct {
	// JWT lists OIDC issuers, each written as an item of that file's jwt, in up to 64 KiB in all.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	JWT []runtime.RawExtension `json:"jwt,omitempty"`
}
