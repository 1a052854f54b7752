package component

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// observation is what is known about one planned object.
type observation struct {
	live    client.Object // nil if it does not exist or is not ours
	current bool
	request *unstructured.Unstructured // what would make it current, unless it is
}

// request returns the body of the apply request for obj.
func (p *pass) request(obj client.Object) (*unstructured.Unstructured, error) {
	request, err := manifestOf(obj)
	if err != nil {
		return nil, err
	}
	if p.hasOwner() && !outlivesOwner(idOf(obj).kind, obj) {
		request.SetOwnerReferences(append(request.GetOwnerReferences(), p.owner))
	}
	hash, err := hashOf(request.Object)
	request.SetAnnotations(labels.Merge(request.GetAnnotations(), labels.Set{appliedHashAnnotation: hash}))
	return request, err
}

// read returns nil for an object that does not exist. It reads typed objects, which is what a
// cache holds. Of a kind that has left its scheme, an Engine needs only the metadata.
func (p *pass) read(ctx context.Context, from client.Reader, gvk schema.GroupVersionKind, id objectID) (client.Object, error) {
	obj, err := newObject(p.client.Scheme(), gvk)
	if err != nil {
		if obj = new(unstructured.Unstructured); p.hasOwner() {
			obj = &metav1.PartialObjectMetadata{}
		}
		obj.GetObjectKind().SetGroupVersionKind(gvk)
	}
	if err := from.Get(ctx, client.ObjectKey{Namespace: id.namespace, Name: id.name}, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

func (p *pass) observe(ctx context.Context, from client.Reader, o plannedObject) (observation, error) {
	wanted := o.object
	live, err := p.read(ctx, from, gvkOf(wanted), idOf(wanted))
	if err != nil {
		return observation{}, err
	}
	switch {
	case live == nil || p.isOurs(live):
	case idOf(wanted).kind == namespaceKind: // it only has to be there
		return observation{live: live, current: true}, nil
	default:
		return observation{}, &OwnershipError{
			Kind: gvkOf(wanted).Kind, Name: wanted.GetName(), Controller: metav1.GetControllerOf(live), clusterWide: !p.hasOwner(),
		}
	}
	if live != nil && o.hooks.Adjust != nil {
		wanted = wanted.DeepCopyObject().(client.Object)
		o.hooks.Adjust(wanted, live)
	}
	var pair pairing
	if live != nil {
		if pair, err = pairingOf(wanted, live, p.owner); err != nil || p.settled.has(pair) {
			return observation{live: live, current: err == nil}, err
		}
	}
	request, err := p.request(wanted)
	if err != nil {
		return observation{}, err
	}
	current := isCurrent(request, live, p.manager) && live.GetDeletionTimestamp() == nil
	if current {
		p.settled.add(pair)
	}
	return observation{live: live, request: request, current: current}, nil
}

// sync applies o unless it is current or held. It returns the best observation even if it fails.
func (p *pass) sync(ctx context.Context, o plannedObject, held bool) (observation, error) {
	cached, err := p.observe(ctx, p.client, o)
	if err != nil || cached.current || held {
		return cached, err
	}
	// The cache may lag behind our last write, and does not see what lacks our labels.
	seen, err := p.observe(ctx, p.live, o)
	if err != nil {
		return cached, err
	}
	if seen.current || seen.live != nil && seen.live.GetDeletionTimestamp() != nil {
		return seen, nil
	}

	action := Configured
	if seen.live == nil {
		action = Created
		if err := p.confirmInventory(ctx); err != nil {
			return seen, err
		}
		if o.hooks.BeforeCreate != nil {
			if err := o.hooks.BeforeCreate(ctx, p.target(o, seen, false)); err != nil {
				return seen, err
			}
		}
	}
	applied, err := p.write(ctx, seen.request, seen.live)
	if apierrors.IsInvalid(err) && seen.live != nil && o.hooks.Recreate != nil {
		return p.recreate(ctx, o, seen, err)
	}
	if err != nil {
		return seen, err
	}
	p.report(idOf(o.object), action)
	return observation{live: applied, current: true}, nil
}

// write sends request and returns the result. Live is the object that it changes, or nil.
func (p *pass) write(ctx context.Context, request *unstructured.Unstructured, live client.Object) (client.Object, error) {
	if live != nil {
		if err := p.release(ctx, live, outlivesOwner(idOf(request).kind, request)); err != nil {
			return nil, err
		}
		if err := p.dismissCopiers(ctx, live); err != nil {
			return nil, err
		}
		// Fail rather than take over another object that has got the name meanwhile.
		request.SetUID(live.GetUID())
		if request.GetResourceVersion() != "" {
			request.SetResourceVersion(live.GetResourceVersion())
		}
	}
	if err := p.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(request), client.FieldOwner(p.manager), client.ForceOwnership); err != nil {
		return nil, err
	}
	if !p.client.Scheme().Recognizes(request.GroupVersionKind()) {
		return request, nil
	}
	result, err := newObject(p.client.Scheme(), request.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	return result, runtime.DefaultUnstructuredConverter.FromUnstructured(request.Object, result)
}
