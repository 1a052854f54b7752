// Package manifests makes the files from which clusterctl installs the provider.
package manifests

import (
	"bytes"
	"embed"
	"fmt"
	"io/fs"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/version"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1/crd"
	"github.com/shardplane/shardplane/assets"
	"github.com/shardplane/shardplane/support/component"
)

// Namespace is the provider's, unless clusterctl is told another.
const Namespace = "shardplane-capi-system"

//go:embed crds/*.yaml templates/*.yaml
var files embed.FS

// metadata lists the earlier series too, as `clusterctl upgrade` looks up the installed one in the newest release.
func metadata(release *version.Version) []byte {
	text := []byte("apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3\nkind: Metadata\nreleaseSeries:\n")
	for minor := range release.Minor() + 1 {
		text = fmt.Appendf(text, "- {major: %d, minor: %d, contract: v1beta2}\n", release.Major(), minor)
	}
	return text
}

// Files returns those of a release, by name.
func Files(release, image string) (map[string][]byte, error) {
	series, err := version.ParseSemantic(release)
	if err != nil {
		return nil, fmt.Errorf("clusterctl needs a version such as v1.2.3: %w", err)
	}
	components, err := components(image)
	if err != nil {
		return nil, err
	}
	all := map[string][]byte{
		"metadata.yaml":                 metadata(series),
		"control-plane-components.yaml": components,
	}
	templates, err := fs.ReadDir(files, "templates")
	for _, t := range templates {
		if all[t.Name()], err = files.ReadFile("templates/" + t.Name()); err != nil {
			break
		}
	}
	return all, err
}

func components(image string) ([]byte, error) {
	plan, err := component.Builder{Scheme: clientgoscheme.Scheme, Namespace: Namespace, Labels: map[string]string{"app.kubernetes.io/part-of": "shardplane"}}.
		Build(component.New("cluster-api-provider", assets.ClusterAPIProvider, struct{ Namespace, Image string }{Namespace, image}))
	if err != nil {
		return nil, err
	}
	definitions, err := CRDs()
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = component.WriteYAML(&out, append([]client.Object{definitions[0], definitions[1]}, plan.Objects()...))
	return out.Bytes(), err
}

// CRDs returns those of the control plane and of its template. Each has the schema of a plane's spec, with its rules.
func CRDs() (definitions [2]*apiextensionsv1.CustomResourceDefinition, _ error) {
	own := crd.HostedControlPlane().Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
	for i, plural := range []string{"shardplanecontrolplanes", "shardplanecontrolplanetemplates"} {
		data, err := files.ReadFile("crds/" + plural + ".yaml")
		if err == nil {
			err = yaml.Unmarshal(data, &definitions[i])
		}
		if err != nil {
			return definitions, err
		}
		spec := definitions[i].Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
		if template, isTemplate := spec.Properties["template"]; isTemplate {
			spec = template.Properties["spec"]
		} else {
			spec.Properties["version"] = describedAs(spec.Properties["version"], own.Properties["version"])
		}
		spec.Properties["plane"] = describedAs(spec.Properties["plane"], withoutContractFields(*own.DeepCopy()))
	}
	return definitions, nil
}

func describedAs(description, schema apiextensionsv1.JSONSchemaProps) apiextensionsv1.JSONSchemaProps {
	schema.Description = description.Description
	return schema
}

// withoutContractFields refuses those that Cluster API wants at the top of the spec. They stay in the schema, as rules name them.
func withoutContractFields(spec apiextensionsv1.JSONSchemaProps) apiextensionsv1.JSONSchemaProps {
	spec.Default = nil
	spec.XValidations = append(spec.XValidations,
		apiextensionsv1.ValidationRule{Rule: "!has(self.version)", Message: "takes no version; set spec.version, or that of the Cluster's topology"},
		apiextensionsv1.ValidationRule{
			Rule:    "!self.?components.?kubeAPIServer.?replicas.hasValue()",
			Message: "takes no components.kubeAPIServer.replicas; set spec.replicas, or those of the Cluster's topology",
		})
	return spec
}
