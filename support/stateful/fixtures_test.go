package stateful_test

import (
	"cmp"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/stateful"
)

var (
	ourLabels = map[string]string{"example.com/managed": "true"}
	builder   = component.Builder{Scheme: scheme.Scheme, Namespace: "demo", Labels: ourLabels}
)

const setTemplate = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ .Name }}}
spec:
  replicas: 3
  serviceName: {{ .Service }}
  selector: {matchLabels: {{ .Selector }}}
  template:
    metadata: {labels: {{ .PodLabels }}}
    spec:
      restartPolicy: {{ .RestartPolicy }}
      containers:
      - name: main
        image: {{ .Image }}
        ports: [{name: http, containerPort: 8080}, {containerPort: 9090}]
        volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, emptyDir: {}}]
`

// db describes a StatefulSet of three replicas. The zero value is valid.
type db struct {
	stateful.Spec
	Name, Image, Service, RestartPolicy string
	Selector, PodLabels                 map[string]string
	// More is appended to the YAML, so it continues the set's spec or starts another document.
	More string
}

func (d db) plain() *component.Component {
	d.Name, d.Image = cmp.Or(d.Name, "db"), cmp.Or(d.Image, "v1")
	if d.Selector == nil {
		d.Selector = map[string]string{"app": "db"}
	}
	if d.PodLabels == nil {
		d.PodLabels = d.Selector
	}
	return component.New("db", folder(setTemplate+d.More), d)
}

func (d db) component() *component.Component { return stateful.Declare(d.plain(), d.Spec) }

func volume(size, class string) stateful.Volume {
	v := stateful.Volume{Name: "data", Size: resource.MustParse(size)}
	if class != "" {
		v.ClassName = &class
	}
	return v
}

func withClaims(size, class string) db {
	return db{Spec: stateful.Spec{PerReplica: []stateful.Volume{volume(size, class)}}}
}

func folder(text string) fstest.MapFS { return fstest.MapFS{"a.yaml": {Data: []byte(text)}} }
