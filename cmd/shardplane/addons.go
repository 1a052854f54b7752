package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	operator "github.com/shardplane/shardplane/control-plane-operator"
	"github.com/shardplane/shardplane/internal/plane/manifest"
)

// samplePlane is what an add-on is rendered for when the user names no plane.
const samplePlane = `
apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata: {name: sample, namespace: sample}
spec:
  networking: {clusterNetwork: [{cidr: 10.244.0.0/16}]}
  etcd: {managementType: Managed, managed: {shards: [{name: events, replicas: 3, resources: [{apiGroup: "", resource: events}]}]}}
`

// specFlags are those of the commands that take a plane, add-ons or both.
type specFlags struct{ path, planePath *text }

func newSpecFlags(cmd *cobra.Command) specFlags {
	f := specFlags{fileFlag(cmd), textFlag(cmd, "plane", "", "the `FILE` with the plane to render add-ons for (default that of -f, or else a sample)")}
	cmd.Flags().Lookup("filename").Usage = "the `FILE` with the plane, add-ons or both, in YAML or JSON, or - for standard input"
	must(cmd.MarkFlagFilename("plane", "yaml", "yml", "json"))
	return f
}

func (f specFlags) read(cmd *cobra.Command) (*manifest.File, error) {
	file, err := interruptibly(cmd, func() (*manifest.File, error) {
		return manifest.ReadWithAddOns(f.path.String(), cmd.InOrStdin(), operator.CheckAddOn, planeChecks...)
	})
	switch {
	case err != nil:
		return nil, err
	case *f.planePath != "" && len(file.AddOns) == 0:
		return nil, errors.New("--plane is for rendering add-ons, and the file of -f has none")
	}
	printAdvice(cmd, file)
	return file, nil
}

// renderAddOns renders each for the plane that the user has named, if it selects that.
func (f specFlags) renderAddOns(cmd *cobra.Command, file *manifest.File, w io.Writer) error {
	named := file.Plane
	if *f.planePath != "" {
		other, err := readFile(cmd, f.planePath, nil)
		if err != nil {
			return fmt.Errorf("--plane: %w", err)
		}
		named = other.Plane
	}
	var errs []error
	for _, addOn := range file.AddOns {
		plane := named
		if plane == nil || !operator.AddOnSelects(addOn, plane) {
			if plane != nil {
				cmd.PrintErrf("note: add-on %s does not select plane %s, so it is rendered for a sample\n", addOn.Name, plane.Name)
			}
			sample, err := manifest.Read(strings.NewReader(samplePlane), "the sample plane")
			if err != nil {
				return err
			}
			plane = sample.Plane
			plane.Labels = labelsFor(addOn)
		}
		errs = append(errs, operator.RenderAddOn(w, addOn, plane))
	}
	return errors.Join(errs...)
}

// labelsFor returns those that every plane of the add-on has.
func labelsFor(addOn *v1alpha1.ControlPlaneAddOn) map[string]string {
	labels := maps.Collect(maps.All(addOn.Spec.PlaneSelector.MatchLabels))
	for _, e := range addOn.Spec.PlaneSelector.MatchExpressions {
		switch _, has := labels[e.Key]; {
		case has:
		case e.Operator == metav1.LabelSelectorOpIn:
			labels[e.Key] = e.Values[0]
		case e.Operator == metav1.LabelSelectorOpExists:
			labels[e.Key] = "sample"
		}
	}
	return labels
}
