package stateful_test

import (
	"fmt"
	"log"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/stateful"
)

func ExampleDeclare() {
	// A real component embeds a folder.
	templates := fstest.MapFS{"statefulset.yaml": {Data: []byte(`
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store}
spec:
  replicas: 3
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec:
      containers:
      - name: store
        image: {{ . }}
        volumeMounts: [{name: data, mountPath: /data}]
`)}}
	store := stateful.Declare(component.New("store", templates, "store:v2"), stateful.Spec{
		Strategy:   stateful.Partitioned(2), // only store-2 gets a new image
		PerReplica: []stateful.Volume{{Name: "data", Size: resource.MustParse("10Gi")}},
	})

	plan, err := component.Builder{Scheme: scheme.Scheme, Namespace: "demo"}.Build(store)
	if err != nil {
		log.Fatal(err)
	}
	for _, obj := range plan.Objects() {
		fmt.Println(obj.GetObjectKind().GroupVersionKind().Kind, obj.GetName())
	}
	// Output:
	// Service store-headless
	// StatefulSet store
}
