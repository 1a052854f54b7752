package component

import (
	"io/fs"
	"reflect"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Trait is a property of a component that changes how it is ordered or pruned.
type Trait int

const (
	// Stateful components hold data, so pruning leaves their StatefulSets running.
	Stateful Trait = iota + 1
	// ServesAPI components provide the API that NeedsAPI components use.
	ServesAPI
	// NeedsAPI components come after every ServesAPI component.
	NeedsAPI
)

// Component is a set of objects that are rendered, applied and judged together. Its methods change
// and return their receiver. Mistakes in a declaration are reported by [Builder.Build].
type Component struct {
	name       string
	templates  fs.FS
	values     any
	after      []string
	traits     []Trait
	disabled   bool
	gates      []gate
	adapters   []adapter
	verdict    *verdict
	transforms []func([]client.Object) ([]client.Object, error)
	hooks      map[reflect.Type]anyHooks
}

// gate says whether a file is rendered.
type gate struct {
	file string
	open bool
}

type adapter struct {
	file    string
	accepts reflect.Type
	adapt   func(client.Object) (matched bool, err error)
}

type verdict struct {
	ready      bool
	waitingFor string
}

// New declares a component made of every *.yaml file at the root of templates, each executed as a
// text/template with values as its dot. Files named _*.tpl hold shared {{define}} blocks.
//
// The output of every action is encoded as one YAML value, so text never needs quoting, and must
// be a whole key or value: write {{ printf "%s-peer" .Name }}, not {{ .Name }}-peer.
func New[V any](name string, templates fs.FS, values V) *Component {
	return &Component{name: name, templates: templates, values: values}
}

// After holds the component's workloads back while any of the named components is not ready.
func (c *Component) After(names ...string) *Component {
	c.after = append(c.after, names...)
	return c
}

// OnlyIf leaves the files out unless cond holds. Without files it leaves the whole component out,
// and nothing waits for it.
func (c *Component) OnlyIf(cond bool, files ...string) *Component {
	if len(files) == 0 && !cond {
		c.disabled = true
	}
	for _, file := range files {
		c.gates = append(c.gates, gate{file: file, open: cond})
	}
	return c
}

// With gives the component traits.
func (c *Component) With(traits ...Trait) *Component {
	c.traits = append(c.traits, traits...)
	return c
}

// ReadyIf replaces the readiness of the component's workloads with the caller's verdict.
// While ready is false, the component's status is "waiting for " followed by waitingFor.
func (c *Component) ReadyIf(ready bool, waitingFor string) *Component {
	c.verdict = &verdict{ready: ready, waitingFor: waitingFor}
	return c
}

// Adapt runs fn on each object of type T that file renders, for what a template says badly.
// Like a template, fn must be pure. It is an error if the file renders objects and none is a T.
func Adapt[T client.Object](c *Component, file string, fn func(T) error) *Component {
	c.adapters = append(c.adapters, adapter{
		file:    file,
		accepts: reflect.TypeFor[T](),
		adapt: func(obj client.Object) (bool, error) {
			typed, ok := obj.(T)
			if !ok {
				return false, nil
			}
			return true, fn(typed)
		},
	})
	return c
}

// Transform runs fn on all the objects that the component renders, after every adapter and every
// earlier transform. It may change them, and returns the objects to add. Like a template, fn must
// be pure.
func (c *Component) Transform(fn func(rendered []client.Object) (added []client.Object, err error)) *Component {
	c.transforms = append(c.transforms, fn)
	return c
}

func (c *Component) has(trait Trait) bool { return slices.Contains(c.traits, trait) }
