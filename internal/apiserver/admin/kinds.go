package admin

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

const (
	discoveryTimeout = 5 * time.Second
	// readTimeout is far above what a read takes on a shard that the apiserver is connected to.
	readTimeout = 2 * time.Second
	// absentName costs nothing to look for.
	absentName = "shardplane"
)

// CachesCurrent reports whether the apiserver has each of a shard's kinds from its present incarnation.
//
// After a rebuild it serves lists from its caches of the former data, until each kind's connection has
// found the new members. That can take two minutes, and a new informer starts from such a list.
func (c *Client) CachesCurrent(ctx context.Context, rec *record.Record, name string) (bool, error) {
	err := c.eachKind(ctx, rec, name, func(ctx context.Context, kind storedKind) error {
		if record.IsEvents(kind.name) {
			return nil // they have no cache
		}
		list, err := kind.objects.List(ctx, metav1.ListOptions{ResourceVersion: "0", FieldSelector: "metadata.name=" + absentName})
		if err != nil && kind.custom {
			return nil // a tenant's conversion webhook may keep its cache from ever filling
		} else if err != nil {
			return err
		}
		revision, err := strconv.ParseInt(list.ResourceVersion, 10, 64)
		if err == nil && revision < rec.Shard(name).Incarnation.StartRevision {
			return record.ErrStale
		}
		return err
	})
	if errors.Is(err, record.ErrStale) {
		return false, nil
	}
	return err == nil, err
}

// ReadKinds returns nil if the apiserver reads each of a shard's kinds from etcd. Without the router each kind
// has a connection of its own, and after an outage each waits for up to two minutes before it dials again.
func (c *Client) ReadKinds(ctx context.Context, rec *record.Record, name string) error {
	return c.eachKind(ctx, rec, name, func(ctx context.Context, kind storedKind) error {
		_, err := kind.objects.Get(ctx, absentName, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
}

type storedKind struct {
	name    string
	custom  bool
	objects metadata.ResourceInterface
}

// eachKind visits the kinds that a shard holds and the apiserver serves, until one fails. It leaves out the
// custom kinds of the default shard, of which there may be thousands.
func (c *Client) eachKind(ctx context.Context, rec *record.Record, name string, visit func(context.Context, storedKind) error) error {
	config := rest.CopyConfig(c.config)
	config.Timeout, config.WarningHandler = discoveryTimeout, rest.NoWarnings{}
	groups, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	served, err := groups.ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) { // aggregated APIs may be down
		return err
	}
	layout := rec.Now()
	var services map[schema.GroupVersion]APIService
	if len(record.CustomKinds(layout)) > 0 {
		if services, err = APIServices(ctx, groups.RESTClient()); err != nil {
			return err
		}
	}
	api, err := metadata.NewForConfig(config)
	if err != nil {
		return err
	}
	for _, group := range served {
		version, err := schema.ParseGroupVersion(group.GroupVersion)
		if err != nil {
			return err
		}
		for _, resource := range group.APIResources {
			kind := storedKind{name: version.WithResource(resource.Name).GroupResource().String()}
			_, builtIn := shard.LookupKind(shard.ParseKind(kind.name))
			kind.custom = name != shard.Default && shard.IsCustom(shard.ParseKind(kind.name)) && !services[version].Aggregated
			if !builtIn && !kind.custom || layout.Of(kind.name).Name != name {
				continue
			}
			var namespace string
			if resource.Namespaced {
				namespace = metav1.NamespaceDefault
			}
			kind.objects = api.Resource(version.WithResource(resource.Name)).Namespace(namespace)
			reading, cancel := context.WithTimeout(ctx, readTimeout)
			err := visit(reading, kind)
			cancel()
			if err != nil {
				return fmt.Errorf("read %s: %w", kind.name, err)
			}
		}
	}
	return nil
}
