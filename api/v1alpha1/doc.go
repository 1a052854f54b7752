// Package v1alpha1 is the shardplane.io/v1alpha1 API: HostedControlPlane, ControlPlaneAddOn and KubeconfigRequest.
//
// +kubebuilder:object:generate=true
// +groupName=shardplane.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of every kind in this package.
var GroupVersion = schema.GroupVersion{Group: "shardplane.io", Version: "v1alpha1"}

// Kind is the kind of a HostedControlPlane.
const Kind = "HostedControlPlane"

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&HostedControlPlane{}, &HostedControlPlaneList{},
		&ControlPlaneAddOn{}, &ControlPlaneAddOnList{},
		&KubeconfigRequest{}, &KubeconfigRequestList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
