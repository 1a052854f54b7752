package testshard

import (
	"context"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// Saved is a namespace as a generic backup tool keeps it: no UIDs, status or owner references.
type Saved []*unstructured.Unstructured

func all(ctx context.Context, c client.Reader, namespace string) (objects Saved, _ error) {
	for _, kind := range append([]string{v1alpha1.GroupVersion.String() + "/" + v1alpha1.Kind}, kinds...) {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(schema.FromAPIVersionAndKind(path.Dir(kind), path.Base(kind)))
		if err := c.List(ctx, &list, client.InNamespace(namespace)); err != nil {
			return nil, err
		}
		for i := range list.Items {
			objects = append(objects, &list.Items[i])
		}
	}
	return objects, nil
}

// Backup saves a plane and all that it can have made, but for what Kubernetes makes of that.
func Backup(ctx context.Context, c client.Reader, namespace string) (Saved, error) {
	objects, err := all(ctx, c, namespace)
	objects = slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool {
		return o.GetKind() == "Pod" || o.GetKind() == "ReplicaSet" || o.GetName() == "kube-root-ca.crt"
	})
	for _, o := range objects {
		for _, field := range []string{"uid", "resourceVersion", "creationTimestamp", "generation", "ownerReferences", "managedFields"} {
			unstructured.RemoveNestedField(o.Object, "metadata", field)
		}
		unstructured.RemoveNestedField(o.Object, "status")
		unstructured.RemoveNestedField(o.Object, "metadata", "annotations", "pv.kubernetes.io/bind-completed")
		if ip, _, _ := unstructured.NestedString(o.Object, "spec", "clusterIP"); ip != "None" {
			unstructured.RemoveNestedField(o.Object, "spec", "clusterIP")
			unstructured.RemoveNestedField(o.Object, "spec", "clusterIPs")
		}
	}
	return objects, err
}

// Erase deletes all that Backup saves, whatever its finalizers.
func Erase(ctx context.Context, c client.Client, namespace string) error {
	objects, err := all(ctx, c, namespace)
	for _, o := range objects {
		if err == nil {
			err = client.IgnoreNotFound(c.Delete(ctx, o))
		}
		if err == nil {
			err = client.IgnoreNotFound(c.Patch(ctx, o, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
		}
	}
	return err
}

// Restore creates the objects of some kinds, or of all, in order. Like a backup tool, it leaves alone any that exists.
func (s Saved) Restore(ctx context.Context, c client.Client, kinds ...string) error {
	for _, o := range s {
		if len(kinds) > 0 && !slices.Contains(kinds, o.GetKind()) {
			continue
		}
		if err := client.IgnoreAlreadyExists(c.Create(ctx, o.DeepCopy())); err != nil {
			return err
		}
	}
	return nil
}
