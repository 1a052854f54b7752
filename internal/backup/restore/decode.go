package restore

import (
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

// decoder reads each version of each built-in kind that the newest kube-apiserver does, served or not.
var decoder = sync.OnceValue(func() runtime.Decoder {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, apiextensionsv1beta1.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	for _, version := range []string{"v1", "v1beta1"} {
		// Its own type would bring in all of kube-aggregator.
		kind := schema.GroupVersionKind{Group: "apiregistration.k8s.io", Version: version, Kind: "APIService"}
		scheme.AddKnownTypeWithName(kind, &metav1.PartialObjectMetadata{})
	}
	return serializer.NewCodecFactory(scheme).UniversalDeserializer()
})

// decode returns the object in a stored value, or else its flaw. That never quotes the decoder, which may quote a Secret.
func decode(value []byte, resource string) (runtime.Object, *flaw) {
	object, kind, err := decoder().Decode(value, nil, nil)
	switch {
	case runtime.IsMissingKind(err):
		return nil, nil // an apiserver takes it for the kind that it expects
	case kind == nil:
		return nil, &flaw{cause: undecodable}
	}
	switch stored, _ := meta.UnsafeGuessKindToResource(*kind); {
	case stored.Resource != resource:
		return nil, &flaw{cause: undecodable}
	case runtime.IsNotRegisteredError(err):
		return nil, &flaw{cause: unknownVersion, detail: kind.GroupVersion().String()}
	case err != nil:
		return nil, &flaw{cause: undecodable}
	}
	return object, nil
}
