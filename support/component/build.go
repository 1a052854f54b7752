package component

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Builder holds what all components of one plan share.
type Builder struct {
	// Scheme holds the Go type of every kind that a template renders.
	Scheme *runtime.Scheme
	// Namespace is given to each namespaced object that names none.
	Namespace string
	// Labels go on every object, pod template and claim template. They tell the engine which
	// objects it may adopt, so they should identify the owner and never change.
	Labels map[string]string
	// External holds ConfigMaps and Secrets that are made elsewhere. They are never applied, but
	// the pods that use one roll when it changes.
	External []client.Object
	// Pods, if set, completes every pod template that a file renders.
	Pods *PodDefaults
	// AnyKind leaves the objects of groups that the scheme lacks unstructured. Only a [ClusterEngine] applies those.
	AnyKind bool
	// Bounded limits the work and the output of each file, for templates that are not the program's own.
	Bounded bool
}

// Plan is what a set of components should look like in a cluster. It does not change once built.
type Plan struct {
	labels     labels.Set
	components []plannedComponent // each after its dependencies
	objects    []plannedObject    // in apply order
}

type plannedComponent struct {
	name    string
	after   []string
	verdict *verdict
	heldFor string
}

type plannedObject struct {
	object          client.Object
	component, file string
	stateful        bool
	hooks           anyHooks
}

// Objects returns copies of the plan's objects, typed and with TypeMeta set, in apply order:
// Namespaces and CRDs, then all other objects but workloads, then workloads.
func (p *Plan) Objects() []client.Object {
	objects := make([]client.Object, len(p.objects))
	for i, o := range p.objects {
		objects[i] = o.object.DeepCopyObject().(client.Object)
	}
	return objects
}

// Holding returns a plan in which the named components' workloads stay as they are, while their
// status is "waiting for " followed by waitingFor. It is for an order that only the caller can judge.
func (p *Plan) Holding(waitingFor string, components ...string) *Plan {
	held := *p
	held.components = slices.Clone(p.components)
	for i, c := range held.components {
		if slices.Contains(components, c.name) {
			held.components[i].heldFor = waitingFor
		}
	}
	return &held
}

// Build renders components into a plan. The same input always gives the same plan.
func (b Builder) Build(components ...*Component) (*Plan, error) {
	if b.Scheme == nil {
		return nil, errors.New("the builder has no scheme")
	}
	sorted, err := graph(components).sorted()
	if err != nil {
		return nil, err
	}
	plan := &Plan{labels: maps.Clone(b.Labels)}
	var errs []error
	for _, c := range sorted {
		objects, err := b.render(c)
		if err != nil {
			errs = append(errs, fmt.Errorf("component %s: %w", c.name, err))
		}
		plan.objects = append(plan.objects, objects...)
		plan.components = append(plan.components, plannedComponent{name: c.name, after: sorted.dependencies(c).names(), verdict: c.verdict})
	}
	errs = append(errs, rejectDuplicates(plan.objects), b.hashConfiguration(plan.objects))
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	slices.SortStableFunc(plan.objects, func(x, y plannedObject) int { return cmp.Compare(phaseOf(x.object), phaseOf(y.object)) })
	return plan, nil
}

func (b Builder) render(c *Component) ([]plannedObject, error) {
	f, err := loadFolder(c.templates, b.Bounded)
	if err != nil {
		return nil, err
	}
	if err := checkFileNames(c, f.files); err != nil {
		return nil, err
	}
	var planned []plannedObject
	for _, file := range f.files {
		if slices.Contains(c.gates, gate{file: file, open: false}) {
			continue
		}
		objects, err := b.renderFile(c, f, file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		for _, obj := range objects {
			planned = append(planned, plannedObject{object: obj, file: file})
		}
	}
	for _, transform := range c.transforms {
		if planned, err = b.transform(planned, transform); err != nil {
			return nil, err
		}
	}
	for i, o := range planned {
		// An adapter may have put the caller's maps into the object, and those are not ours to change.
		obj := o.object.DeepCopyObject().(client.Object)
		b.finish(obj, c.name)
		planned[i] = plannedObject{object: obj, component: c.name, file: o.file, stateful: c.has(Stateful), hooks: c.hooks[reflect.TypeOf(obj)]}
	}
	return planned, nil
}

func (b Builder) transform(planned []plannedObject, fn func([]client.Object) ([]client.Object, error)) ([]plannedObject, error) {
	rendered := make([]client.Object, len(planned))
	for i := range planned {
		planned[i].object = planned[i].object.DeepCopyObject().(client.Object)
		rendered[i] = planned[i].object
	}
	added, err := fn(rendered)
	if err != nil {
		return nil, err
	}
	for _, obj := range added {
		gvk, err := apiutil.GVKForObject(obj, b.Scheme)
		if err != nil {
			return nil, err
		}
		if obj.GetName() == "" {
			return nil, fmt.Errorf("a transform adds a %s that has no name", gvk.Kind)
		}
		obj = obj.DeepCopyObject().(client.Object)
		obj.GetObjectKind().SetGroupVersionKind(gvk)
		b.place(obj)
		planned = append(planned, plannedObject{object: obj, file: "a transform"})
	}
	return planned, nil
}

func (b Builder) place(obj client.Object) {
	if obj.GetNamespace() == "" && !isClusterScoped(idOf(obj).kind) {
		obj.SetNamespace(b.Namespace)
	}
}

func checkFileNames(c *Component, files []string) error {
	var named []string
	for _, g := range c.gates {
		named = append(named, g.file)
	}
	for _, a := range c.adapters {
		named = append(named, a.file)
	}
	for _, file := range named {
		if !slices.Contains(files, file) {
			return fmt.Errorf("%s: no such template; there are %s", file, strings.Join(files, ", "))
		}
	}
	return nil
}

func (b Builder) renderFile(c *Component, f *folder, file string) ([]client.Object, error) {
	output, err := f.execute(file, c.values)
	if err != nil {
		return nil, err
	}
	objects, err := decoder{b.Scheme, b.AnyKind, b.Bounded}.decode(output)
	if err != nil {
		return nil, err
	}
	for _, obj := range objects {
		b.place(obj)
		if pod := podTemplate(obj); pod != nil && b.Pods != nil {
			b.Pods.fill(&pod.Spec)
		}
	}
	for _, a := range c.adapters {
		if a.file != file {
			continue
		}
		if err := a.run(objects); err != nil {
			return nil, err
		}
	}
	for _, obj := range objects {
		if obj.GetName() == "" {
			return nil, fmt.Errorf("a %s has no name", gvkOf(obj).Kind)
		}
	}
	return objects, nil
}

func (a adapter) run(objects []client.Object) error {
	used := len(objects) == 0
	for _, obj := range objects {
		matched, err := a.adapt(obj)
		if err != nil {
			return fmt.Errorf("adapt %s: %w", idOf(obj), err)
		}
		used = used || matched
	}
	if !used {
		return fmt.Errorf("renders no %s for its adapter", a.accepts)
	}
	return nil
}

func (b Builder) finish(obj client.Object, component string) {
	obj.SetLabels(labels.Merge(labels.Merge(obj.GetLabels(), b.Labels), labels.Set{Label: component}))
	if pod := podTemplate(obj); pod != nil && len(b.Labels) > 0 {
		pod.Labels = labels.Merge(pod.Labels, b.Labels)
	}
	if set, ok := obj.(*appsv1.StatefulSet); ok && len(b.Labels) > 0 {
		for i := range set.Spec.VolumeClaimTemplates {
			claim := &set.Spec.VolumeClaimTemplates[i]
			claim.Labels = labels.Merge(claim.Labels, b.Labels)
		}
	}
	// The server stores stringData as data, and would not track who owns those keys.
	if secret, ok := obj.(*corev1.Secret); ok && len(secret.StringData) > 0 {
		secret.Data, secret.StringData = secretData(secret), nil
	}
}

func rejectDuplicates(objects []plannedObject) error {
	var errs []error
	seen := make(map[objectID]plannedObject, len(objects))
	for _, o := range objects {
		id := idOf(o.object)
		if first, taken := seen[id]; taken {
			errs = append(errs, fmt.Errorf("component %s: %s: %s is also rendered by %s of component %s", o.component, o.file, id, first.file, first.component))
		}
		seen[id] = o
	}
	return errors.Join(errs...)
}
