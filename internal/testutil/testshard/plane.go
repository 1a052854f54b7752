// Package testshard gives tests planes to build from, and shards of real etcd members to work on.
package testshard

import (
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Spec returns a plane called demo, in namespace demo, whose spec is the given YAML.
func Spec(t testing.TB, spec string) *v1alpha1.HostedControlPlane {
	t.Helper()
	hcp := &v1alpha1.HostedControlPlane{}
	hcp.Name, hcp.Namespace = "demo", "demo"
	if err := yaml.UnmarshalStrict([]byte(spec), &hcp.Spec); err != nil {
		t.Fatal(err)
	}
	return hcp
}

// Plane resolves a spec against a new record.
func Plane(t testing.TB, spec string) *plane.Plane {
	t.Helper()
	hcp := Spec(t, spec)
	p, errs := plane.Resolve(hcp, record.New(record.Owner{Name: hcp.Name}, &hcp.Spec, time.Now()))
	if len(errs) > 0 {
		t.Fatal(errs.ToAggregate())
	}
	return p
}
