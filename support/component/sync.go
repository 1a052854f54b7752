package component

import (
	"context"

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
}

// request returns the body of the apply request for obj.
func (p *pass) request(obj client.Object) (*unstructured.Unstructured, error) {
	request, err := manifestOf(obj)
	if err != nil {
		return nil, err
	}
	if !outlivesOwner(idOf(obj).kind, obj) {
		request.SetOwnerReferences(append(request.GetOwnerReferences(), p.owner))
	}
	hash, err := hashOf(request.Object)
	request.SetAnnotations(labels.Merge(request.GetAnnotations(), labels.Set{appliedHashAnnotation: hash}))
	return request, err
}

// read returns nil for an object that does not exist. It reads typed objects, which is what a
// cache holds, and only the metadata of a kind that has left the scheme.
func (p *pass) read(ctx context.Context, from client.Reader, gvk schema.GroupVersionKind, name string) (client.Object, error) {
	obj, err := newObject(p.client.Scheme(), gvk)
	if err != nil {
		obj = &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind}}
	}
	if err := from.Get(ctx, client.ObjectKey{Namespace: p.namespace, Name: name}, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

func (p *pass) observe(ctx context.Context, from client.Reader, request *unstructured.Unstructured) (observation, error) {
	live, err := p.read(ctx, from, request.GroupVersionKind(), request.GetName())
	if err != nil || live == nil {
		return observation{}, err
	}
	if !p.isOurs(live) {
		return observation{}, &OwnershipError{Kind: request.GetKind(), Name: request.GetName(), Controller: metav1.GetControllerOf(live)}
	}
	return observation{live: live, current: live.GetDeletionTimestamp() == nil && isCurrent(request, live, p.manager)}, nil
}

// sync applies obj unless it is current or held. It returns the best observation even if it fails.
func (p *pass) sync(ctx context.Context, obj client.Object, held bool) (observation, error) {
	request, err := p.request(obj)
	if err != nil {
		return observation{}, err
	}
	cached, err := p.observe(ctx, p.client, request)
	if err != nil || cached.current || held {
		return cached, err
	}
	// The cache may lag behind our last write, and does not see what lacks our labels.
	seen, err := p.observe(ctx, p.live, request)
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
	}
	applied, err := p.write(ctx, request, seen.live)
	if err != nil {
		return seen, err
	}
	p.report(idOf(obj), action)
	return observation{live: applied, current: true}, nil
}

// write sends request and returns the result. Live is the object that it changes, or nil.
func (p *pass) write(ctx context.Context, request *unstructured.Unstructured, live client.Object) (client.Object, error) {
	if live != nil {
		if err := p.release(ctx, live, outlivesOwner(idOf(request).kind, request)); err != nil {
			return nil, err
		}
		// Fail rather than take over another object that has got the name meanwhile.
		request.SetUID(live.GetUID())
		if request.GetResourceVersion() != "" {
			request.SetResourceVersion(live.GetResourceVersion())
		}
	}
	result, err := newObject(p.client.Scheme(), request.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	if err := p.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(request), client.FieldOwner(p.manager), client.ForceOwnership); err != nil {
		return nil, err
	}
	return result, runtime.DefaultUnstructuredConverter.FromUnstructured(request.Object, result)
}
