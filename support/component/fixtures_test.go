package component_test

import (
	"fmt"
	"os"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/shardplane/shardplane/support/component"
)

var (
	ourLabels = map[string]string{"example.com/owner": "owner"}
	scheme    = func() *runtime.Scheme {
		s := runtime.NewScheme()
		kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, monitoringv1.AddToScheme, apiextensionsv1.AddToScheme, gatewayv1.Install)
		utilruntime.Must(kinds.AddToScheme(s))
		return s
	}()
	builder = component.Builder{Scheme: scheme, Namespace: "demo", Labels: ourLabels}
)

type shopValues struct {
	Name, Greeting string
	Replicas       int
	Args           []string
	NodeSelector   map[string]string
}

// shop has one of each shape that the server defaults, rounds or merges in its own way.
func shop(greeting string) *component.Component {
	values := shopValues{Name: "shop", Greeting: greeting, Replicas: 2, Args: []string{"--motto=a: b", "no"}}
	return component.New("shop", os.DirFS("testdata/shop"), values)
}

func file(text string) fstest.MapFS { return fstest.MapFS{"a.yaml": {Data: []byte(text)}} }

// inline declares a component with one file of the given documents.
func inline(name string, documents ...string) *component.Component {
	var text string
	for _, document := range documents {
		text += "---\n" + document + "\n"
	}
	return component.New(name, file(text), struct{}{})
}

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {key: %s}}", name, value)
}

// workload gives a Deployment or a StatefulSet whose pod has podFields beside its container.
func workload(kind, name, podFields string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[2]s}},
  template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: main, image: main}], %s}}}}`, kind, name, podFields)
}

func mounting(configMapName string) string {
	return fmt.Sprintf("volumes: [{name: config, configMap: {name: %s}}]", configMapName)
}

func build(t *testing.T, b component.Builder, components ...*component.Component) *component.Plan {
	t.Helper()
	plan, err := b.Build(components...)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return plan
}

func names(objects []client.Object) []string {
	var all []string
	for _, obj := range objects {
		all = append(all, obj.GetObjectKind().GroupVersionKind().Kind+"/"+obj.GetName())
	}
	return all
}
