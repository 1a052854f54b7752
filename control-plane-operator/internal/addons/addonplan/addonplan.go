// Package addonplan renders a ControlPlaneAddOn for one plane, and keeps it within its bounds. It is pure, so
// the operator, `shardplane validate` and `shardplane render` take the same path.
package addonplan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/support/component"
)

// Stem begins the name of all that an add-on renders for the plane's namespace. Shardplane uses no such name.
func Stem(addOn string) string { return "addon-" + addOn }

// Owns reports whether a name is one that the add-on may use there.
func Owns(addOn, name string) bool { return strings.HasPrefix(name+"-", Stem(addOn)+"-") }

// OwnName is that of the ConfigMap that Shardplane keeps for an add-on, in the plane's namespace and in the hosted kube-system.
func OwnName(addOn string) string { return "shardplane-" + Stem(addOn) }

// KubeconfigName is that of the Secret of its identity.
func KubeconfigName(addOn string) string { return OwnName(addOn) + "-kubeconfig" }

// Labels are on all that an add-on has in the plane's namespace.
func Labels(addOn string) map[string]string {
	return map[string]string{kubestore.ManagedByLabel: kubestore.ManagedBy, v1alpha1.AddOnLabel: addOn}
}

// Input is all that an add-on's objects depend on.
type Input struct {
	Name    string
	Content v1alpha1.AddOnContent
	Values  Values
	// Scheme and Pods are the management cluster's.
	Scheme *runtime.Scheme
	Pods   *component.PodDefaults
	// Kubeconfig has the files of the identity's Secret, with which its pods roll.
	Kubeconfig credentials.Files
	// Nodeless says that the hosted cluster has nowhere to run a pod.
	Nodeless bool
}

// Plans are an add-on's objects. The hosted cluster's are applied first.
type Plans struct {
	// Hosted is nil if no component is for the hosted cluster.
	Hosted    *component.Plan
	namespace *component.Plan
	// crossings has the hosted components that each of the others comes after.
	crossings map[string][]string
}

// Namespace returns the plan for the plane's namespace, given how the hosted components stand.
func (p Plans) Namespace(hosted []component.Status) *component.Plan {
	plan := p.namespace
	for name, awaited := range p.crossings {
		for _, other := range awaited {
			if !slices.ContainsFunc(hosted, func(s component.Status) bool { return s.Name == other && s.Ready }) {
				plan = plan.Holding(other, name)
			}
		}
	}
	return plan
}

// Check lists what is wrong with an add-on whatever the plane, beyond its templates.
func Check(content v1alpha1.AddOnContent) (errs field.ErrorList) {
	spec := field.NewPath("spec")
	if id := content.Identity; id != nil {
		errs = credentials.CheckIdentity(*id, spec.Child("identity", "user"), spec.Child("identity", "groups"))
	}
	for i, c := range content.Components {
		for j, name := range c.After {
			switch at, target := spec.Child("components").Index(i).Child("after").Index(j), targetOf(content, name); {
			case target == "":
				errs = append(errs, field.Invalid(at, name, "the add-on has no such component; name one that it has"))
			case target == v1alpha1.PlaneNamespace && c.Target == v1alpha1.HostedCluster:
				errs = append(errs, field.Invalid(at, name, "the hosted cluster's components are applied first; remove it"))
			}
		}
	}
	return errs
}

func targetOf(content v1alpha1.AddOnContent, name string) v1alpha1.AddOnTarget {
	if i := slices.IndexFunc(content.Components, func(c v1alpha1.AddOnComponent) bool { return c.Name == name }); i >= 0 {
		return content.Components[i].Target
	}
	return ""
}

// Build renders an add-on that Check has passed.
func Build(in Input) (plans Plans, _ error) {
	beside := component.Builder{Scheme: in.Scheme, Namespace: in.Values.Plane.Namespace, Labels: Labels(in.Name), Pods: in.Pods, Bounded: true}
	inside := component.Builder{
		Scheme: clientgoscheme.Scheme, Namespace: metav1.NamespaceSystem, Labels: map[string]string{v1alpha1.AddOnLabel: in.Name},
		AnyKind: true, Bounded: true,
	}
	if in.Content.Identity != nil {
		in.Values.Kubeconfig = KubeconfigName(in.Name)
		beside.External = []client.Object{&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: in.Values.Kubeconfig}, Data: in.Kubeconfig}}
	}
	plans.crossings = map[string][]string{}
	components := map[v1alpha1.AddOnTarget][]*component.Component{}
	for _, spec := range in.Content.Components {
		c := in.declare(spec)
		for _, other := range spec.After {
			if name := in.nameOf(spec.Name); targetOf(in.Content, other) == spec.Target {
				c.After(in.nameOf(other))
			} else {
				plans.crossings[name] = append(plans.crossings[name], in.nameOf(other))
			}
		}
		components[spec.Target] = append(components[spec.Target], c)
	}
	var besideErr, insideErr error
	if hosted := components[v1alpha1.HostedCluster]; len(hosted) > 0 {
		plans.Hosted, insideErr = inside.Build(hosted...)
	}
	plans.namespace, besideErr = beside.Build(components[v1alpha1.PlaneNamespace]...)
	return plans, errors.Join(insideErr, besideErr)
}

// nameOf has a dot, which none of Shardplane's own components has.
func (in Input) nameOf(component string) string { return in.Name + "." + component }

func (in Input) declare(spec v1alpha1.AddOnComponent) *component.Component {
	c := component.New(in.nameOf(spec.Name), fstest.MapFS{"template.yaml": {Data: []byte(spec.Template)}}, in.Values)
	if spec.ForEachShard {
		var each []Values
		for _, s := range in.Values.Shards {
			values := in.Values
			values.Shard = &s
			each = append(each, values)
		}
		c = component.New(in.nameOf(spec.Name), fstest.MapFS{
			"template.yaml": {Data: []byte("{{ range . }}{{ template \"_shard.tpl\" . }}\n---\n{{ end }}")},
			"_shard.tpl":    {Data: []byte(spec.Template)},
		}, each)
	}
	check, hosted := in.confine, spec.Target == v1alpha1.HostedCluster
	if hosted {
		check = checkHosted
	}
	return excuseIdle(c, hosted && in.Nodeless).Transform(func(objects []client.Object) ([]client.Object, error) {
		var errs []error
		for _, o := range objects {
			for _, problem := range check(o) {
				errs = append(errs, fmt.Errorf("%s/%s: %s", o.GetObjectKind().GroupVersionKind().Kind, o.GetName(), problem))
			}
		}
		return nil, errors.Join(errs...)
	})
}
