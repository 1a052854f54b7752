// Package v1alpha1 is the API of Shardplane's control plane provider for Cluster API, contract v1beta2.
//
// +kubebuilder:object:generate=true
// +groupName=controlplane.cluster.x-k8s.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of every kind in this package.
var GroupVersion = schema.GroupVersion{Group: "controlplane.cluster.x-k8s.io", Version: "v1alpha1"}

// Kind is the kind of a ShardplaneControlPlane.
const Kind = "ShardplaneControlPlane"

// AddToScheme registers this package's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&ShardplaneControlPlane{}, &ShardplaneControlPlaneList{},
		&ShardplaneControlPlaneTemplate{}, &ShardplaneControlPlaneTemplateList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
