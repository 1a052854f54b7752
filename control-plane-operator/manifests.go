package operator

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1/crd"
	"github.com/shardplane/shardplane/assets"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/internal/version"
	"github.com/shardplane/shardplane/support/component"
)

const deploymentName = "control-plane-operator"

// InstallOptions say how the operator is installed. The zero value is usable.
type InstallOptions struct {
	// Namespace defaults to shardplane-system.
	Namespace string
	// Image runs the operator, the init containers and the sidecar. It defaults to this release's.
	Image string
	// ImageMirror stands in for the registry of every image that is not named, this release's too.
	ImageMirror string
	// ImagePullSecret names a Secret in Namespace, for the operator's pods and those of every plane.
	ImagePullSecret string
	// PlaneSelector is the label selector of the planes that this operator takes. Empty means all.
	PlaneSelector string
	// Replicas defaults to 1.
	Replicas int32
	// Monitoring adds the fleet's alerts, which need Prometheus Operator's CRDs.
	Monitoring bool
	// OperatorOnly leaves out what outlives an operator: its namespace, the CRDs and the priority classes.
	OperatorOnly bool
}

// installValues are the templates' values. The chart makes the same in its _settings.tpl.
type installValues struct {
	InstallOptions
	// Only the chart sets these.
	Resources    *corev1.ResourceRequirements
	NodeSelector map[string]string
	Tolerations  []corev1.Toleration
	Affinity     *corev1.Affinity
	ExtraArgs    []string
}

// kept tells Helm, Flux and Argo CD never to delete an object. To delete the CRD is to delete every plane.
var kept = map[string]string{
	"helm.sh/resource-policy":           "keep",
	"kustomize.toolkit.fluxcd.io/prune": "disabled",
	"argocd.argoproj.io/sync-options":   "Prune=false,Delete=false,ServerSideApply=true",
}

// WriteManifests writes the CRDs and the operator's objects as YAML documents. Those that
// OperatorOnly leaves out come first.
func WriteManifests(w io.Writer, o InstallOptions) error {
	objects, err := o.withDefaults().objects()
	if err != nil {
		return err
	}
	return component.WriteYAML(w, objects)
}

func (o InstallOptions) withDefaults() InstallOptions {
	o.Namespace, o.Replicas = cmp.Or(o.Namespace, defaultNamespace), cmp.Or(o.Replicas, 1)
	o.Image = cmp.Or(o.Image, version.ImageAt(o.ImageMirror))
	return o
}

func (o InstallOptions) validate() error {
	var errs []error
	refuse := func(flag, value string, problems ...string) {
		if value != "" && len(problems) > 0 {
			errs = append(errs, fmt.Errorf("--%s %q: %s", flag, value, strings.Join(problems, "; ")))
		}
	}
	refuse("namespace", o.Namespace, validation.IsDNS1123Label(o.Namespace)...)
	refuse("image-pull-secret", o.ImagePullSecret, validation.IsDNS1123Subdomain(o.ImagePullSecret)...)
	errs = append(errs, cmp.Or(version.CheckMirror(o.ImageMirror), version.CheckImage(o.Image)))
	if _, err := labels.Parse(o.PlaneSelector); err != nil {
		refuse("plane-selector", o.PlaneSelector, err.Error(), "write a label selector, such as fleet=a")
	}
	return errors.Join(errs...)
}

func (o InstallOptions) objects() ([]client.Object, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	var common, monitoring []client.Object
	var commonErr, monitoringErr error
	if !o.OperatorOnly {
		common, commonErr = o.build(assets.OperatorCommon)
		for i, definition := range crd.All() {
			common = slices.Insert(common, i, client.Object(definition))
		}
		for _, object := range common {
			object.SetAnnotations(labels.Merge(object.GetAnnotations(), kept))
		}
	}
	if o.Monitoring {
		monitoring, monitoringErr = o.build(assets.FleetMonitoring)
	}
	own, err := o.build(assets.Operator)
	return slices.Concat(common, own, monitoring), errors.Join(commonErr, err, monitoringErr)
}

func (o InstallOptions) build(templates fs.FS) ([]client.Object, error) {
	plan, err := component.Builder{
		Scheme: components.NewScheme(),
		Labels: map[string]string{"app.kubernetes.io/part-of": "shardplane"},
	}.Build(component.New(deploymentName, templates, installValues{InstallOptions: o}))
	if err != nil {
		return nil, err
	}
	return plan.Objects(), nil
}
