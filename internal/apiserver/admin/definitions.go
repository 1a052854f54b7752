package admin

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
)

var definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// APIService is who serves one version of an API group.
type APIService struct {
	// Aggregated is true for another server, which has a storage of its own.
	Aggregated bool
}

// APIServices lists every API that a cluster has.
func APIServices(ctx context.Context, api rest.Interface) (map[schema.GroupVersion]APIService, error) {
	var list struct {
		Items []struct {
			Spec struct {
				Group, Version string
				Service        *struct{}
			}
		}
	}
	body, err := api.Get().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &list)
	}
	if err != nil {
		return nil, fmt.Errorf("list APIServices: %w", err)
	}
	services := map[schema.GroupVersion]APIService{}
	for _, item := range list.Items {
		services[schema.GroupVersion{Group: item.Spec.Group, Version: item.Spec.Version}] = APIService{Aggregated: item.Spec.Service != nil}
	}
	return services, nil
}

// Unmatched returns those of a layout's entries for custom kinds that route nothing, by the reason.
func (c *Client) Unmatched(ctx context.Context, entries []string) (undefined, aggregated []string, _ error) {
	services, err := APIServices(ctx, c.api.Discovery().RESTClient())
	if err != nil {
		return nil, nil, err
	}
	stored, foreign := map[string]bool{}, map[string]bool{}
	for version, service := range services {
		if service.Aggregated {
			foreign[version.Group] = true
		} else {
			stored[version.Group] = true
		}
	}
	objects, err := metadata.NewForConfig(c.config)
	if err != nil {
		return nil, nil, err
	}
	for _, entry := range entries {
		r := shard.ParseKind(entry)
		matched := stored[r.APIGroup]
		if matched && r.Resource != v1alpha1.AllResources {
			_, err := objects.Resource(definitions).Get(ctx, entry, metav1.GetOptions{})
			if matched = err == nil; !matched && !apierrors.IsNotFound(err) {
				return nil, nil, err
			}
		}
		switch {
		case matched:
		case foreign[r.APIGroup]:
			aggregated = append(aggregated, entry)
		default:
			undefined = append(undefined, entry)
		}
	}
	return undefined, aggregated, nil
}
