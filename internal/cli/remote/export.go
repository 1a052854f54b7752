package remote

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/cli/export"
	"github.com/shardplane/shardplane/internal/plane/record"
)

const exportAttempts = 5

// essentialKinds must be read for an export to be true. The operator makes any other again.
var essentialKinds = []string{"ConfigMap", "Secret", "PersistentVolumeClaim", "StatefulSet.apps", v1alpha1.Kind + "." + v1alpha1.GroupVersion.Group}

// Export returns the plane's objects, fit to apply in another cluster. It only reads, and reads no Secret unless asked to.
// With a restore, they are those of a new plane that starts from that backup.
func (p *Plane) Export(ctx context.Context, restore *export.Restore, secrets bool) (*export.Export, error) {
	if _, err := p.Get(ctx); err != nil {
		return nil, err
	}
	kinds, unread, err := p.listableKinds(ctx, secrets)
	if err != nil {
		return nil, err
	}
	namespace := newObject(corev1.SchemeGroupVersion.WithKind("Namespace"), p.key.Namespace)
	if err := p.client.Get(ctx, client.ObjectKeyFromObject(namespace), namespace); err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	// The record says which keys are in use, so the two must be of one moment.
	for range exportAttempts {
		before, err := p.recordVersion(ctx)
		if err != nil {
			return nil, err
		}
		objects, refused, err := p.listAll(ctx, kinds)
		if err != nil {
			return nil, err
		}
		if after, err := p.recordVersion(ctx); err != nil {
			return nil, err
		} else if after != before && restore == nil {
			continue
		}
		result, err := export.Of(export.Source{Plane: p.key.Name, Namespace: namespace, Objects: objects, Secrets: secrets, Restore: restore})
		if unread = append(unread, refused...); err == nil && len(unread) > 0 {
			slices.Sort(unread)
			result.Notes = append(result.Notes, "these could not be listed, so it holds none of them: "+strings.Join(unread, ", "))
		}
		return result, err
	}
	return nil, fmt.Errorf("the plane kept changing while it was read; wait for %s, or set spec.pausedUntil, and try again", p.Arguments().Command("rollout status"))
}

func newObject(kind schema.GroupVersionKind, name string) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(kind)
	o.SetName(name)
	return o
}

func (p *Plane) recordVersion(ctx context.Context) (string, error) {
	var stored corev1.ConfigMap
	err := p.client.Get(ctx, client.ObjectKey{Namespace: p.key.Namespace, Name: record.ConfigMapName}, &stored)
	return stored.ResourceVersion, client.IgnoreNotFound(err)
}

// listableKinds asks the cluster, because an add-on may use any kind. It also names the groups that did not answer.
func (p *Plane) listableKinds(ctx context.Context, secrets bool) (kinds []schema.GroupVersionKind, silent []string, err error) {
	lists, err := p.discovery.ServerPreferredNamespacedResourcesWithContext(ctx)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, nil, fmt.Errorf("list the cluster's kinds: %w", err)
	}
	for group := range failed {
		silent = append(silent, group.String())
	}
	for _, list := range lists {
		for _, r := range list.APIResources {
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, r.Kind)
			if slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "create") && !export.Derived(kind.GroupKind()) && (secrets || r.Kind != "Secret") {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds, silent, nil
}

func (p *Plane) listAll(ctx context.Context, kinds []schema.GroupVersionKind) (objects []*unstructured.Unstructured, refused []string, err error) {
	lists, errs := make([]unstructured.UnstructuredList, len(kinds)), make([]error, len(kinds))
	var readers errgroup.Group
	readers.SetLimit(8)
	for i, kind := range kinds {
		readers.Go(func() error {
			lists[i].SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
			errs[i] = p.client.List(ctx, &lists[i], client.InNamespace(p.key.Namespace))
			if errs[i] != nil && (ctx.Err() != nil || slices.Contains(essentialKinds, kind.GroupKind().String())) {
				return fmt.Errorf("list each %s: %w", kind.Kind, errs[i])
			}
			return nil
		})
	}
	if err := readers.Wait(); err != nil {
		return nil, nil, err
	}
	for i, list := range lists {
		if errs[i] != nil {
			refused = append(refused, kinds[i].GroupKind().String())
		}
		for j := range list.Items {
			objects = append(objects, &list.Items[j])
		}
	}
	return objects, refused, nil
}
