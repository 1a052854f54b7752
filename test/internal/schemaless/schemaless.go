// Package schemaless defines other projects' kinds for tests that do not have their CRDs.
package schemaless

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// CRD is that of a namespaced kind at v1, which takes any fields.
func CRD(group, kind, plural string) *apiextensionsv1.CustomResourceDefinition {
	anything := &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: group, Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{
				{Name: "v1", Served: true, Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: anything}},
			},
		},
	}
}

// Define installs a CRD unless it exists, and returns its objects in the default namespace once they are served.
func Define(ctx context.Context, admin *rest.Config, group, kind, plural string) (dynamic.ResourceInterface, error) {
	definitions, definitionsErr := clientset.NewForConfig(admin)
	api, err := dynamic.NewForConfig(admin)
	if err = cmp.Or(definitionsErr, err); err == nil {
		_, err = definitions.ApiextensionsV1().CustomResourceDefinitions().Create(ctx, CRD(group, kind, plural), metav1.CreateOptions{})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, err
	}
	objects := api.Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: plural}).Namespace(metav1.NamespaceDefault)
	if wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err = objects.List(ctx, metav1.ListOptions{Limit: 1})
		return err == nil, nil
	}) != nil {
		return nil, fmt.Errorf("%s.%s is not served: %w", plural, group, err)
	}
	return objects, nil
}

// Object returns one of such a kind.
func Object(group, kind, name string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind})
	u.SetName(name)
	return u
}
