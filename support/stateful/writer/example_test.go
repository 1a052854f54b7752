package writer_test

import (
	"fmt"
	"log"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/stateful/writer"
)

const storeYAML = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store}
spec:
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec:
      containers:
      - {name: store, image: store, ports: [{name: plain, containerPort: 8080}]}
      - {name: proxy, image: proxy, ports: [{name: https, containerPort: 8443}]}
---
apiVersion: v1
kind: Service
metadata: {name: store}
spec:
  selector: {app: store}
  ports:
  - {name: https, port: 443, targetPort: https}
  - {name: metrics, port: 9090, targetPort: plain}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: store}
spec:
  rules: [{host: store.example}]
`

func ExampleDeclare() {
	store := component.New("store", fstest.MapFS{"store.yaml": {Data: []byte(storeYAML)}}, struct{}{})
	writer.Declare(store, writer.API{Service: "store", Port: "https", Proxy: "proxy", Paths: []writer.Path{
		{Prefix: "/items", Methods: []string{"GET", "POST"}},
		{Prefix: "/search", Methods: []string{"GET"}},
	}})

	plan, err := component.Builder{Scheme: clientgoscheme.Scheme, Namespace: "demo"}.Build(store)
	if err != nil {
		log.Fatal(err)
	}
	for _, obj := range plan.Objects() {
		switch obj := obj.(type) {
		case *corev1.Service:
			fmt.Println(obj.Name, "selects", obj.Spec.Selector)
		case *networkingv1.Ingress:
			for _, path := range obj.Spec.Rules[0].HTTP.Paths {
				fmt.Println(path.Path, "goes to", path.Backend.Service.Name)
			}
		}
	}
	// Output:
	// store selects map[app:store]
	// /items goes to store-rw
	// /search goes to store
	// store-rw selects map[app:store statefulset.kubernetes.io/pod-name:store-0]
}
