package operator

import (
	"bytes"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/addons"
	"github.com/shardplane/shardplane/control-plane-operator/internal/addons/addonplan"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/support/component"
)

// CheckAddOn lists what the operator would refuse of an add-on before it renders anything.
func CheckAddOn(spec *v1alpha1.ControlPlaneAddOnSpec) field.ErrorList { return addons.Check(spec) }

// AddOnSelects reports whether an add-on is for a plane.
func AddOnSelects(addOn *v1alpha1.ControlPlaneAddOn, hcp *v1alpha1.HostedControlPlane) bool {
	return addons.Selects(addOn, hcp)
}

// RenderAddOn writes the objects of an add-on for hcp, as YAML documents. A comment says where they go.
// The endpoint is that of a plane without an exposure, and the identity's Secret is left out.
func RenderAddOn(w io.Writer, addOn *v1alpha1.ControlPlaneAddOn, hcp *v1alpha1.HostedControlPlane) error {
	p, err := resolveOffline(hcp)
	if err != nil {
		return err
	}
	plans, err := addonplan.Build(addonplan.Input{
		Name: addOn.Name, Content: addOn.Spec.AddOnContent, Values: addonplan.ValuesOf(p, hcp.Labels, ""),
		Scheme: components.NewScheme(), Pods: pod.Defaults(p, pod.Fleet{}, pod.RunAs{}),
	})
	if err != nil {
		return fmt.Errorf("add-on %s, for plane %s: %w", addOn.Name, hcp.Name, err)
	}
	var out bytes.Buffer
	for _, part := range []struct {
		where string
		plan  *component.Plan
	}{{"the hosted cluster", plans.Hosted}, {"the plane's namespace", plans.Namespace(nil)}} {
		if part.plan == nil || len(part.plan.Objects()) == 0 {
			continue
		}
		fmt.Fprintf(&out, "---\n# Add-on %s, in %s\n", addOn.Name, part.where)
		if err := component.WriteYAML(&out, part.plan.Objects()); err != nil {
			return err
		}
	}
	_, err = out.WriteTo(w)
	return err
}
