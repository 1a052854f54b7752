// Package api holds the AuditLog resource. `make generate` derives its CRD from this file.
//
// +kubebuilder:object:generate=true
// +groupName=examples.shardplane.io
// +versionName=v1alpha1
package api

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// AddToScheme registers AuditLog.
func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: "examples.shardplane.io", Version: "v1alpha1"}
	scheme.AddKnownTypes(version, &AuditLog{}, &AuditLogList{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}

// AuditLog stores the audit events of a kube-apiserver.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z][-a-z0-9]{0,39}$')",message="the name must start with a letter, have no dots, and have at most 40 characters"
// +kubebuilder:printcolumn:name=Available,type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name=Progress,type=string,JSONPath=`.status.conditions[?(@.type=="Progressing")].message`
type AuditLog struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:default={workload: StatefulSet, replicas: 1, partition: 0}
	Spec   Spec   `json:"spec,omitempty"`
	Status Status `json:"status,omitempty"`
}

// Workload is the kind of object that runs the store.
//
// +kubebuilder:validation:Enum=Deployment;StatefulSet
type Workload string

// The workloads. A Deployment has one replica and one claim.
const (
	Deployment  Workload = "Deployment"
	StatefulSet Workload = "StatefulSet"
)

// Spec is what the user wants.
//
// +kubebuilder:validation:XValidation:rule="self.workload == 'StatefulSet' || self.replicas == 1 && self.partition == 0",message="replicas and partition need workload: StatefulSet"
type Spec struct {
	// Workload may change from Deployment to StatefulSet, which copies the events.
	// +kubebuilder:default=StatefulSet
	// +kubebuilder:validation:XValidation:rule="self == oldSelf || self == 'StatefulSet'",message="cannot go back to Deployment, whose claim lacks the newer events"
	Workload Workload `json:"workload,omitempty"`
	// Replicas after the first follow it and serve queries.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=9
	Replicas int32 `json:"replicas,omitempty"`
	// Partition keeps the replicas with a lower ordinal as they are.
	// +kubebuilder:default=0
	// +kubebuilder:validation:Minimum=0
	Partition int32 `json:"partition,omitempty"`
	// Image defaults to the operator's.
	Image string `json:"image,omitempty"`
	// Size is that of each volume.
	// +kubebuilder:default="1Gi"
	Size *resource.Quantity `json:"size,omitempty"`
	// StorageClassName defaults to the cluster's default.
	StorageClassName *string `json:"storageClassName,omitempty"`
	// IngressHost asks for an Ingress of the default class for this host.
	IngressHost string `json:"ingressHost,omitempty"`
	// Gateway asks for an HTTPRoute on this Gateway of the same namespace.
	Gateway string `json:"gateway,omitempty"`
}

// Status is what the operator sees.
type Status struct {
	// Conditions are Available and Progressing.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// AuditLogList is a list of AuditLogs.
//
// +kubebuilder:object:root=true
type AuditLogList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AuditLog `json:"items"`
}
