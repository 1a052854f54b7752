package component

import (
	"context"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Hooks let code take part in [Engine.Apply], for objects that need more than to be applied.
// Each may be nil. An error counts as a failure of the object.
type Hooks[T client.Object] struct {
	// Adjust changes a copy of the planned object in view of the existing one. It must be pure.
	Adjust func(wanted, found T)
	// BeforeCreate can refuse the creation of the object.
	BeforeCreate func(context.Context, Target[T]) error
	// Recreate is asked when the server refuses the object as an update, and a dry run shows that
	// it would accept it as a new one. On true, the engine deletes the object but not its
	// dependents, and creates it in a later call, once it is gone. If the object leaves the plan
	// in between, its pods and ControllerRevisions meet the fate that it would have met.
	Recreate func(context.Context, Target[T]) (bool, error)
	// Tend runs last, in every call of Apply. It is given the engine's judgement and returns its
	// own, which counts beside an error too. While all is well it must send no write.
	Tend func(context.Context, Target[T], Health) (Health, error)
}

// Target is one planned object, as a hook sees it.
type Target[T client.Object] struct {
	// Wanted is the planned object, and Found the existing one or nil. Neither may be changed.
	Wanted, Found T
	// Current says that Found is as wanted.
	Current bool
	// Held says that the object waits for something else, and that nothing may be written for it.
	Held bool
	// Owner is the controller reference to the plan's owner.
	Owner metav1.OwnerReference
	// Client and Live are the engine's.
	Client client.Client
	Live   client.Reader
	// Report adds a change that the hook made to the report.
	Report func(Change)
}

// Hook gives hooks to each of the component's objects of type T, in place of earlier ones for T.
func Hook[T client.Object](c *Component, hooks Hooks[T]) *Component {
	var h anyHooks
	if hooks.Adjust != nil {
		h.Adjust = func(wanted, found client.Object) { hooks.Adjust(wanted.(T), found.(T)) }
	}
	if hooks.BeforeCreate != nil {
		h.BeforeCreate = func(ctx context.Context, t anyTarget) error { return hooks.BeforeCreate(ctx, typed[T](t)) }
	}
	if hooks.Recreate != nil {
		h.Recreate = func(ctx context.Context, t anyTarget) (bool, error) { return hooks.Recreate(ctx, typed[T](t)) }
	}
	if hooks.Tend != nil {
		h.Tend = func(ctx context.Context, t anyTarget, health Health) (Health, error) {
			return hooks.Tend(ctx, typed[T](t), health)
		}
	}
	if c.hooks == nil {
		c.hooks = map[reflect.Type]anyHooks{}
	}
	c.hooks[reflect.TypeFor[T]()] = h
	return c
}

type (
	anyHooks  = Hooks[client.Object]
	anyTarget = Target[client.Object]
)

func typed[T client.Object](t anyTarget) Target[T] {
	found, _ := t.Found.(T)
	return Target[T]{
		Wanted: t.Wanted.(T), Found: found, Current: t.Current, Held: t.Held,
		Owner: t.Owner, Client: t.Client, Live: t.Live, Report: t.Report,
	}
}

func (p *pass) target(o plannedObject, seen observation, held bool) anyTarget {
	return anyTarget{
		Wanted: o.object, Found: seen.live, Current: seen.current, Held: held,
		Owner: p.owner, Client: client.WithFieldOwner(p.client, p.manager), Live: p.live,
		Report: func(c Change) { p.changes = append(p.changes, c) },
	}
}
