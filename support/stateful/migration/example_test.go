package migration_test

import (
	"context"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/stateful"
	"github.com/shardplane/shardplane/support/stateful/migration"
)

var templates = fstest.MapFS{"store.yaml": {Data: []byte(`
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store}
spec:
  replicas: 2
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec:
      securityContext: {runAsNonRoot: true, fsGroup: 2000, seccompProfile: {type: RuntimeDefault}}
      containers:
      - name: store
        image: {{ . }}
        volumeMounts: [{name: data, mountPath: /data}]
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
`)}}

var move = migration.Migration{Deployment: "store", Claim: "old", StatefulSet: "store", Volume: "data", Program: "store"}

// reconcile is one pass of an operator.
func reconcile[O client.Object](ctx context.Context, engine *component.Engine[O], owner O, image string) (component.Report, error) {
	state, err := move.Prepare(ctx, engine.Client, engine.Live, owner)
	if err != nil {
		return component.Report{}, err
	}
	store := stateful.Declare(component.New("store", templates, image), stateful.Spec{
		PerReplica: []stateful.Volume{{Name: "data", Size: resource.MustParse("1Gi")}},
	})
	builder := component.Builder{Scheme: engine.Client.Scheme(), Namespace: owner.GetNamespace()}
	plan, err := builder.Build(state.Components(store)...)
	if err != nil {
		return component.Report{}, err
	}
	return engine.Apply(ctx, owner, plan)
}

// The operator calls reconcile, and the program in the image starts like this.
func Example() {
	migration.Main()
}
