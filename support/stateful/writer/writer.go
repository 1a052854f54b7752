// Package writer sends a component's writes to one replica.
//
// [Declare] adds the Service "<name>-rw", which selects a StatefulSet's first pod, and writes the
// rules of the component's Ingresses and HTTPRoutes. It elects no leader: while that pod is down,
// nothing takes writes. The replicas must get the data from it by themselves.
package writer

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/shardplane/shardplane/support/component"
)

// API describes what a component serves over HTTP.
type API struct {
	// Service is the component's Service for all replicas, and Port the name of one of its ports.
	Service, Port string
	// Proxy names the container that authenticates requests, if one does. It is then an error
	// if Port, or any port of the writer's Service, leads anywhere else.
	Proxy string
	// Paths may be empty if the component renders no route.
	Paths []Path
}

// Path is a prefix of whole path elements, with the methods that it serves.
type Path struct {
	Prefix  string
	Methods []string
}

// ServiceName returns the name of the writer's Service that goes with service.
func ServiceName(service string) string { return service + "-rw" }

// Declare gives c a single writer and returns it.
//
// If api.Service selects a StatefulSet of c, the writer's Service is added, unless c renders one of
// that name itself, which may then select only a StatefulSet's first pod.
// Each Ingress rule without http, and each HTTPRoute without rules, is filled in.
// POST, PUT, PATCH and DELETE go to the writer's Service if there is one, and all else to api.Service.
// An Ingress cannot match methods, so it sends all requests at or below a written path to the writer.
func Declare(c *component.Component, api API) *component.Component {
	return c.Transform(func(objects []client.Object) ([]client.Object, error) {
		added, err := api.extend(objects)
		if err != nil {
			return nil, fmt.Errorf("single writer: %w", err)
		}
		return added, nil
	})
}

func (a API) extend(objects []client.Object) (added []client.Object, err error) {
	all := findService(objects, a.Service)
	if all == nil {
		return nil, fmt.Errorf("the component renders no Service %q", a.Service)
	}
	port, err := portOf(all, a.Port)
	if err := errors.Join(err, validatePaths(a.Paths)); err != nil {
		return nil, err
	}
	if err := a.checkProxy(objects, all, port); err != nil {
		return nil, err
	}
	one := findService(objects, ServiceName(a.Service))
	if one == nil {
		if one, err = writerService(objects, all, port); err != nil {
			return nil, err
		} else if one != nil {
			added = append(added, one)
		}
	} else if err := checkFirstPod(objects, one); err != nil {
		return nil, err
	}
	to := backends{reads: backend{all.Name, port}, writes: backend{all.Name, port}}
	if one != nil {
		if port, err = portOf(one, a.Port); err != nil {
			return nil, err
		}
		if err := a.checkProxy(objects, one, one.Spec.Ports...); err != nil {
			return nil, err
		}
		to.writes = backend{one.Name, port}
	}
	for _, obj := range objects {
		switch route := obj.(type) {
		case *networkingv1.Ingress:
			err = errors.Join(err, to.fillIngress(route, a.Paths))
		case *gatewayv1.HTTPRoute:
			err = errors.Join(err, to.fillHTTPRoute(route, a.Paths))
		}
	}
	return added, err
}

type backend struct {
	service string
	port    corev1.ServicePort
}

type backends struct{ reads, writes backend }
