// Package exposure opens a server to the outside of the management cluster, and learns at which address.
package exposure

import (
	"context"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/assets"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/component"
)

// The kinds that not every cluster has.
var (
	TLSRoute = schema.GroupVersion(gatewayv1.GroupVersion).WithKind("TLSRoute")
	Route    = routev1.GroupVersion.WithKind("Route")
)

// Of lists a plane's entrances, the API's first.
func Of(p *plane.Plane) []plane.Entrance {
	entrances := []plane.Entrance{p.APIEntrance()}
	if p.Konnectivity() {
		entrances = append(entrances, p.TunnelEntrance())
	}
	if p.Relayed() {
		entrances = append(entrances, p.RelayEntrance())
	}
	return entrances
}

// Open gives a component's Service the entrance's type. adjust is the component's own hook, if it has one.
func Open(c *component.Component, file string, exposure v1alpha1.Exposure, e plane.Entrance, adjust func(wanted, found *corev1.Service)) {
	component.Adapt(c, file, func(service *corev1.Service) error {
		if service.Name == e.Service && !e.Type.RoutesByName() {
			shape(service, exposure, e)
		}
		return nil
	})
	component.Hook(c, component.Hooks[*corev1.Service]{
		Adjust: adjust,
		// A load balancer that is late holds up nothing inside the plane. The condition Exposed tells of it.
		Tend: func(_ context.Context, t component.Target[*corev1.Service], health component.Health) (component.Health, error) {
			if t.Current && t.Found.DeletionTimestamp == nil {
				return component.Health{Ready: true}, nil
			}
			return health, nil
		},
	})
}

func shape(service *corev1.Service, exposure v1alpha1.Exposure, e plane.Entrance) {
	spec := &service.Spec
	if service.Annotations = e.Annotations; e.Type != v1alpha1.ExposeClusterIP {
		spec.Type = corev1.ServiceType(e.Type)
	}
	switch {
	case e.Type == v1alpha1.ExposeNodePort:
		spec.Ports[0].NodePort = e.Port
	case e.Port != 0 && e.Port != e.ServicePort:
		// The plane's own pods keep to the first.
		spec.Ports = append(spec.Ports, corev1.ServicePort{Name: "exposed", Port: e.Port, TargetPort: intstr.FromInt32(e.ServicePort)})
	}
	if spec.LoadBalancerSourceRanges = exposure.SourceRanges; exposure.ClassName != "" {
		spec.LoadBalancerClass = &exposure.ClassName
	}
}

// RouteName names the component of an entrance's route.
func RouteName(e plane.Entrance) string { return e.Service + "-route" }

type values struct {
	plane.Entrance
	Exposure v1alpha1.Exposure
}

// NewRoute declares the TLSRoute, Ingress or Route of an entrance that has one.
func NewRoute(exposure v1alpha1.Exposure, e plane.Entrance) *component.Component {
	return component.New(RouteName(e), assets.Entrance, values{e, exposure}).
		OnlyIf(e.Type.RoutesByName()).
		OnlyIf(e.Type == v1alpha1.ExposeTLSRoute, "tlsroute.yaml").
		OnlyIf(e.Type == v1alpha1.ExposeIngress, "ingress.yaml").
		OnlyIf(e.Type == v1alpha1.ExposeRoute, "route.yaml")
}
