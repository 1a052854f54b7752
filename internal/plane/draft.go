package plane

import (
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Draft returns the new plane that hcp describes. For an invalid spec it returns one whose pods have
// the same shape, so that they can be checked along with the rest. That one must never be run.
func Draft(hcp *v1alpha1.HostedControlPlane) *Plane {
	if p, errs := Resolve(hcp, record.New(record.Owner{}, &hcp.Spec, time.Time{})); len(errs) == 0 {
		return p
	}
	spec := &v1alpha1.HostedControlPlaneSpec{
		Etcd: hcp.Spec.Etcd, Components: hcp.Spec.Components, NodeSelector: hcp.Spec.NodeSelector, Tolerations: hcp.Spec.Tolerations, PullSecret: hcp.Spec.PullSecret,
	}
	p := &Plane{Name: "draft", Namespace: "draft", Spec: spec, DesiredSpec: spec, Record: record.New(record.Owner{}, spec, time.Time{}), DesiredShards: record.DesiredBy(spec)}
	p.Reshape()
	return p
}
