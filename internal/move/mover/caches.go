package mover

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/admin"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/support/shard"
)

// nothing is a namespace and a label that no object has, so that a list costs only its wait.
const nothing = "shardplane-nothing"

// caches are the new apiservers' watch caches of the moving kinds.
type caches struct {
	root      string
	transfers []keyspace.Transfer
	servers   []rest.Interface
	resources []resource

	mu sync.Mutex
	// folders are the first one and two parts of the keys that have changed.
	folders sets.Set[string]
}

// resource is one version of a moving kind. Each has a cache of its own.
type resource struct {
	path, shard string
	// folders are where its keys may be.
	folders []string
	custom  bool
}

func (c *caches) changed(key string) {
	parts := strings.SplitN(strings.TrimPrefix(key, c.root), "/", 3)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.folders == nil {
		c.folders = sets.New[string]()
	}
	c.folders.Insert(parts[0], path.Join(parts[:min(2, len(parts))]...))
}

// takeChanged returns the resources whose objects have changed since the last call.
func (c *caches) takeChanged() []resource {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.folders.Clear()
	return slices.DeleteFunc(slices.Clone(c.resources), func(r resource) bool { return !c.folders.HasAny(r.folders...) })
}

// connect asks the servers which kinds there are.
func (c *caches) connect(ctx context.Context, servers []*rest.Config) (err error) {
	var api *discovery.DiscoveryClient
	c.servers, c.resources = nil, nil
	for _, config := range servers {
		config = rest.CopyConfig(config)
		config.QPS, config.Timeout, config.WarningHandler = -1, 10*time.Second, rest.NoWarnings{}
		if api, err = discovery.NewDiscoveryClientForConfig(config); err != nil {
			return err
		}
		c.servers = append(c.servers, api.RESTClient())
	}
	services, err := admin.APIServices(ctx, api.RESTClient())
	if err != nil {
		return err
	}
	_, lists, err := api.ServerGroupsAndResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return err
	}
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		for _, r := range list.APIResources {
			if err == nil && !services[version].Aggregated && slices.Contains(r.Verbs, "watch") {
				c.add(version, r)
			}
		}
	}
	return nil
}

func (c *caches) add(version schema.GroupVersion, listed metav1.APIResource) {
	r := resource{path: path.Join("/apis", version.String()), folders: []string{version.Group + "/" + listed.Name, listed.Name}, custom: true}
	group := version.Group
	switch group {
	case "":
		r.path = path.Join("/api", version.Version)
	case "events.k8s.io":
		group = ""
	}
	if kind, builtIn := shard.LookupKind(v1alpha1.ShardResource{APIGroup: group, Resource: listed.Name}); builtIn {
		r.folders, r.custom = []string{kind.Prefix}, false
	}
	if listed.Namespaced {
		r.path = path.Join(r.path, "namespaces", nothing)
	}
	if i := slices.IndexFunc(c.transfers, func(t keyspace.Transfer) bool { return t.Ranges.Has(c.root + r.folders[0] + "/") }); i >= 0 {
		r.path, r.shard = path.Join(r.path, listed.Name), c.transfers[i].To.Name
		c.resources = append(c.resources, r)
	}
}

// await returns once every server's cache of the resources has reached the revision of its shard.
func (c *caches) await(ctx context.Context, resources []resource, revisions map[string]int64) error {
	return each(ctx, c.servers, func(ctx context.Context, server rest.Interface) error {
		return each(ctx, resources, func(ctx context.Context, r resource) error {
			request := server.Get().AbsPath(r.path).Param("labelSelector", nothing).
				Param("resourceVersion", strconv.FormatInt(revisions[r.shard], 10)).Param("resourceVersionMatch", string(metav1.ResourceVersionMatchNotOlderThan))
			if r.custom {
				request.MaxRetries(1)
			}
			err := request.Do(ctx).Error()
			// A custom resource may have been deleted, or have a broken conversion. It then has no cache to be stale.
			uncached := apierrors.IsNotFound(err) || apierrors.IsTooManyRequests(err) || apierrors.IsInternalError(err)
			if err != nil && (!r.custom || !uncached) {
				return fmt.Errorf("a new apiserver's cache of %s: %w", path.Base(r.path), err)
			}
			return nil
		})
	})
}
