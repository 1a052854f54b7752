package manifest

import (
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/shardplane/shardplane/api/v1alpha1/crd"
)

// The CRDs' schemas. Callers share them and must not change them.
var (
	planeSchema = sync.OnceValue(func() *schema.Structural { return schemaOf(crd.HostedControlPlane()) })
	addOnSchema = sync.OnceValue(func() *schema.Structural { return schemaOf(crd.ControlPlaneAddOn()) })
)

// schemaOf spells out the parts of metadata that an author writes.
func schemaOf(definition *apiextensionsv1.CustomResourceDefinition) *schema.Structural {
	var props apiextensions.JSONSchemaProps
	utilruntime.Must(apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(
		definition.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil))

	text := apiextensions.JSONSchemaProps{Type: "string"}
	textMap := apiextensions.JSONSchemaProps{Type: "object", AdditionalProperties: &apiextensions.JSONSchemaPropsOrBool{Allows: true, Schema: &text}}
	props.Properties["metadata"] = apiextensions.JSONSchemaProps{
		Type:     "object",
		Required: []string{"name"},
		Properties: map[string]apiextensions.JSONSchemaProps{
			"name": text, "generateName": text, "namespace": text,
			"labels": textMap, "annotations": textMap,
			"finalizers": {Type: "array", Items: &apiextensions.JSONSchemaPropsOrArray{Schema: &text}},
		},
	}
	s, err := schema.NewStructural(&props)
	utilruntime.Must(err)
	return s
}

func applyDefaults(o object, s *schema.Structural) {
	defaulting.PruneNonNullableNullsWithoutDefaults(o, s)
	defaulting.Default(o, s)
}

// limits returns a schema's constraints, which are empty rather than nil when it has none.
func limits(s *schema.Structural) schema.ValueValidation {
	if s.ValueValidation == nil {
		return schema.ValueValidation{}
	}
	return *s.ValueValidation
}
