// Package watchcache asks an apiserver which history of a shard it answers from.
//
// After a rebuild an apiserver serves lists from its caches of the former data, until each kind's
// connection has found the new members. That can take two minutes, and a new informer starts from such a list.
package watchcache

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

const requestTimeout = 5 * time.Second

// Current reports whether an apiserver has each of a shard's built-in kinds from its present incarnation.
func Current(ctx context.Context, server *rest.Config, rec *record.Record, name string) (bool, error) {
	server = rest.CopyConfig(server)
	server.Timeout, server.WarningHandler = requestTimeout, rest.NoWarnings{}
	groups, err := discovery.NewDiscoveryClientForConfig(server)
	if err != nil {
		return false, err
	}
	served, err := groups.ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) { // aggregated APIs may be down
		return false, err
	}
	objects, err := metadata.NewForConfig(server)
	if err != nil {
		return false, err
	}
	for _, group := range served {
		version, err := schema.ParseGroupVersion(group.GroupVersion)
		if err != nil {
			return false, err
		}
		for _, resource := range group.APIResources {
			kind := version.WithResource(resource.Name)
			if !cachedFrom(rec, name, kind.GroupResource().String()) {
				continue
			}
			revision, err := cachedRevision(ctx, objects.Resource(kind), resource.Namespaced)
			if err != nil {
				return false, fmt.Errorf("list %s: %w", kind.GroupResource(), err)
			}
			if revision < rec.Shard(name).Incarnation.StartRevision {
				return false, nil
			}
		}
	}
	return true, nil
}

// cachedFrom leaves out Events, which have no cache.
func cachedFrom(rec *record.Record, name, kind string) bool {
	builtIn := slices.ContainsFunc(shard.Kinds(), func(k shard.Kind) bool { return k.String() == kind })
	return builtIn && kind != "events" && rec.Now().Of(kind).Name == name
}

// cachedRevision lists as an informer does at its start, but a single name, which costs nothing.
func cachedRevision(ctx context.Context, kind metadata.Getter, namespaced bool) (int64, error) {
	var from metadata.ResourceInterface = kind
	if namespaced {
		from = kind.Namespace(metav1.NamespaceDefault)
	}
	list, err := from.List(ctx, metav1.ListOptions{ResourceVersion: "0", FieldSelector: "metadata.name=shardplane"})
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(list.ResourceVersion, 10, 64)
}
