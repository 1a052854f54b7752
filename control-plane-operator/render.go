package operator

import (
	"io"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/version"
	"github.com/shardplane/shardplane/support/component"
)

// Render writes the objects that an operator with default flags makes for hcp, as YAML documents.
//
// The same spec gives the same bytes. What is random in a real plane is left out: credentials and
// the record appear by name only, and the plane's ID is a placeholder. A restore's pod, which
// comes and goes, is left out too.
func Render(w io.Writer, hcp *v1alpha1.HostedControlPlane) error {
	p, err := resolveOffline(hcp)
	if err != nil {
		return err
	}
	plan, _, err := components.Build(components.Input{
		Scheme: components.NewScheme(),
		Plane:  p,
		Fleet:  pod.Fleet{Namespace: defaultNamespace, ToolsImage: version.Image()},
	})
	if err != nil {
		return err
	}
	stored, err := kubestore.RecordObject(p.Namespace, p.Record)
	if err != nil {
		return err
	}
	stored.Data = nil
	objects := []client.Object{stored, kubestore.RecordCopy(p.Namespace)}
	for _, item := range credentials.AllItems(p) {
		objects = append(objects, kubestore.Object(p.Namespace, item, nil))
	}
	return component.WriteYAML(w, append(objects, plan.Objects()...))
}

func resolveOffline(hcp *v1alpha1.HostedControlPlane) (*plane.Plane, error) {
	rec := record.New(record.Owner{Name: hcp.Name}, &hcp.Spec, time.Time{})
	rec.ID, rec.Restore, rec.Keyring = "CHOSEN-AT-CREATION", nil, 1
	p, errs := components.Resolve(hcp, rec)
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	return p, nil
}
