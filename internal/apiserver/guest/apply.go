package guest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/component"
)

const fieldManager = "shardplane"

// ErrNoEndpoint means that the objects cannot be made yet.
var ErrNoEndpoint = errors.New("the plane's exposure has no address yet")

// Apply makes the hosted cluster hold the objects, and returns how its add-ons stand. A component of
// which any object is somebody else's is left alone, so a cluster that was brought in keeps its own.
//
// The framework's engine is for one namespace that an owner lives in, which this is not.
func Apply(ctx context.Context, admin *rest.Config, in Input) (addOns []v1alpha1.AddOnStatus, _ error) {
	if in.Plane.Endpoint() == "" {
		return nil, ErrNoEndpoint
	}
	parts, err := in.parts()
	if err != nil {
		return nil, err
	}
	admin = rest.CopyConfig(admin)
	admin.WarningHandler = rest.NoWarnings{} // Endpoints are deprecated, and still read
	api, err := dynamic.NewForConfig(admin)
	if err != nil {
		return nil, err
	}
	// One component that a tenant's policy refuses does not hold up the others.
	managed, errs := make([]bool, len(parts)), make([]error, len(parts))
	var applying sync.WaitGroup
	for i, part := range parts {
		applying.Go(func() { managed[i], errs[i] = part.apply(ctx, api) })
	}
	applying.Wait()
	for i, part := range parts {
		if part.on && slices.Contains(AddOns, part.name) {
			addOns = append(addOns, v1alpha1.AddOnStatus{Name: part.name, Managed: managed[i]})
		}
	}
	return addOns, errors.Join(append(errs, in.pointService(ctx, admin))...)
}

func (p part) apply(ctx context.Context, api dynamic.Interface) (managed bool, err error) {
	found := make([]*unstructured.Unstructured, len(p.objects))
	for i, o := range p.objects {
		found[i], err = resourceOf(api, o).Get(ctx, o.GetName(), metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			found[i] = nil
		case err != nil:
			return false, about(o, err)
		case found[i].GetLabels()[OwnedLabel] == "" && p.name != joinName:
			return false, nil
		}
	}
	for i, o := range p.objects {
		switch {
		case p.on:
			err = applyOne(ctx, api, o, found[i])
		case found[i] != nil:
			err = client.IgnoreNotFound(resourceOf(api, o).Delete(ctx, o.GetName(), metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(found[i].GetUID()))}))
		default:
			continue
		}
		if err != nil {
			return true, about(o, err)
		}
	}
	return true, nil
}

func applyOne(ctx context.Context, api dynamic.Interface, wanted client.Object, found *unstructured.Unstructured) error {
	if d, scales := wanted.(*appsv1.Deployment); scales && found != nil {
		// Its size is for the tenant or an autoscaler to change.
		replicas, _, _ := unstructured.NestedInt64(found.Object, "spec", "replicas")
		d.Spec.Replicas = new(int32(replicas))
	}
	var manifest bytes.Buffer
	if err := component.WriteYAML(&manifest, []client.Object{wanted}); err != nil {
		return err
	}
	_, err := resourceOf(api, wanted).Patch(ctx, wanted.GetName(), types.ApplyPatchType, manifest.Bytes(), metav1.PatchOptions{FieldManager: fieldManager, Force: new(true)})
	return err
}

// resourceOf needs no discovery, as every kind here is built in and has a regular plural.
func resourceOf(api dynamic.Interface, o client.Object) dynamic.ResourceInterface {
	plural, _ := meta.UnsafeGuessKindToResource(o.GetObjectKind().GroupVersionKind())
	return api.Resource(plural).Namespace(o.GetNamespace())
}

func about(o client.Object, err error) error {
	return fmt.Errorf("%s %s: %w", o.GetObjectKind().GroupVersionKind().Kind, o.GetName(), err)
}
