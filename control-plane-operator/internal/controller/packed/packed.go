// Package packed is a controller-runtime cache that keeps objects serialized and compressed.
//
// Every plane has nearly the same hundred objects, so each is stored as little more than its
// difference from the first of its family. Readers get whole objects, and decoding one takes the
// place of the deep copy. Event handlers get only a namespace, a name and a version.
package packed

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/klauspost/compress/s2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// NewCache packs the given kinds, each after the options' DefaultTransform. They must be
// namespaced, and absent from the options' ByObject.
func NewCache(kinds ...client.Object) cache.NewCacheFunc {
	return func(config *rest.Config, options cache.Options) (_ cache.Cache, err error) {
		c := &packedCache{scheme: options.Scheme, kinds: map[reflect.Type]bool{}}
		for _, kind := range kinds {
			c.kinds[reflect.TypeOf(kind).Elem()] = true
		}
		trim, known := options.DefaultTransform, &dictionaries{first: map[family]*s2.Dict{}}
		options.DefaultTransform = func(in any) (_ any, err error) {
			if trim != nil {
				in, err = trim(in)
			}
			if o, ok := in.(client.Object); ok && err == nil && c.kinds[reflect.TypeOf(o).Elem()] {
				return pack(o, known)
			}
			return in, err
		}
		c.Cache, err = cache.New(config, options)
		return c, err
	}
}

type packedCache struct {
	cache.Cache
	scheme *runtime.Scheme
	kinds  map[reflect.Type]bool
}

// open returns the synced store of a kind.
func (c *packedCache) open(ctx context.Context, kind client.Object) (toolscache.Indexer, schema.GroupVersionKind, error) {
	gvk, err := apiutil.GVKForObject(kind, c.scheme)
	if err != nil {
		return nil, gvk, err
	}
	informer, err := c.GetInformer(ctx, kind)
	if err != nil {
		return nil, gvk, err
	}
	shared, ok := informer.(toolscache.SharedIndexInformer)
	switch {
	case !ok:
		return nil, gvk, errors.New("a packed cache cannot be limited to some namespaces")
	case !shared.HasSynced():
		return nil, gvk, &cache.ErrCacheNotStarted{}
	}
	return shared.GetIndexer(), gvk, nil
}

func (c *packedCache) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	value := reflect.ValueOf(into).Elem()
	if !c.kinds[value.Type()] {
		return c.Cache.Get(ctx, key, into, options...)
	}
	store, gvk, err := c.open(ctx, into)
	if err != nil {
		return err
	}
	item, found, err := store.GetByKey(key.String())
	switch {
	case err != nil:
		return err
	case !found:
		return apierrors.NewNotFound(schema.GroupResource{Group: gvk.Group, Resource: gvk.Kind}, key.Name)
	}
	value.SetZero()
	defer into.GetObjectKind().SetGroupVersionKind(gvk)
	return item.(*object).unpack(into)
}

func (c *packedCache) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	items, err := meta.GetItemsPtr(into)
	if err != nil {
		return err
	}
	kind := reflect.TypeOf(items).Elem().Elem()
	if !c.kinds[kind] {
		return c.Cache.List(ctx, into, options...)
	}
	asked := new(client.ListOptions).ApplyOptions(options)
	if asked.FieldSelector != nil || asked.Limit > 0 || asked.Continue != "" {
		return fmt.Errorf("a packed cache lists %s by namespace and labels only", kind)
	}
	empty := func() client.Object { return reflect.New(kind).Interface().(client.Object) }
	store, gvk, err := c.open(ctx, empty())
	if err != nil {
		return err
	}
	var held []any
	if asked.Namespace == "" {
		held = store.List()
	} else if held, err = store.ByIndex(toolscache.NamespaceIndex, asked.Namespace); err != nil {
		return err
	}
	var matches []runtime.Object
	for _, item := range held {
		o := empty()
		if err := item.(*object).unpack(o); err != nil {
			return err
		}
		if asked.LabelSelector == nil || asked.LabelSelector.Matches(labels.Set(o.GetLabels())) {
			o.GetObjectKind().SetGroupVersionKind(gvk)
			matches = append(matches, o)
		}
	}
	return meta.SetList(into, matches)
}
