// Package crd holds the CustomResourceDefinitions of shardplane.io, which `make generate` writes.
//
// The caller may change the definitions that it gets.
package crd

import (
	"embed"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

//go:embed *.yaml
var files embed.FS

var planes, addOns, requests = decoded("hostedcontrolplanes"), decoded("controlplaneaddons"), decoded("kubeconfigrequests")

// HostedControlPlane returns that kind's definition.
func HostedControlPlane() *apiextensionsv1.CustomResourceDefinition { return planes().DeepCopy() }

// ControlPlaneAddOn returns that kind's definition.
func ControlPlaneAddOn() *apiextensionsv1.CustomResourceDefinition { return addOns().DeepCopy() }

// All returns every definition that the operator needs.
func All() []*apiextensionsv1.CustomResourceDefinition {
	return []*apiextensionsv1.CustomResourceDefinition{HostedControlPlane(), ControlPlaneAddOn(), requests().DeepCopy()}
}

func decoded(plural string) func() *apiextensionsv1.CustomResourceDefinition {
	return sync.OnceValue(func() *apiextensionsv1.CustomResourceDefinition {
		var crd apiextensionsv1.CustomResourceDefinition
		data, err := files.ReadFile(plural + ".yaml")
		if err == nil {
			err = yaml.Unmarshal(data, &crd)
		}
		if err != nil {
			panic("an embedded CRD is corrupt; run make generate: " + err.Error())
		}
		return &crd
	})
}
