package component_test

import (
	"log"
	"os"
	"testing/fstest"

	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/shardplane/shardplane/support/component"
)

func Example() {
	// A real component embeds a folder.
	templates := fstest.MapFS{"config.yaml": {Data: []byte(`
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-config" .Name }}
data:
  greeting: {{ .Greeting }}
`)}}
	values := struct{ Name, Greeting string }{Name: "greeter", Greeting: "hello: world"}

	builder := component.Builder{Scheme: clientgoscheme.Scheme, Namespace: "demo"}
	plan, err := builder.Build(component.New("greeter", templates, values))
	if err != nil {
		log.Fatal(err)
	}
	// A controller would pass the plan to Engine.Apply.
	if err := component.WriteYAML(os.Stdout, plan.Objects()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// apiVersion: v1
	// data:
	//   greeting: 'hello: world'
	// kind: ConfigMap
	// metadata:
	//   labels:
	//     shardplane.io/component: greeter
	//   name: greeter-config
	//   namespace: demo
}
