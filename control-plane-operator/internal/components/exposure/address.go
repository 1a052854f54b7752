package exposure

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane"
)

// Observation is what is known of one entrance.
type Observation struct {
	// Address is HOST:PORT, or empty while that is not known.
	Address string
	// Waiting says why it is not known, or why nothing is expected to answer there yet.
	Waiting string
	// Unconfirmed is in place of Waiting where a controller may serve the entrance without saying so.
	Unconfirmed string
}

// Observe reads the entrance's objects.
func Observe(ctx context.Context, from client.Reader, namespace string, e plane.Entrance) (Observation, error) {
	var object client.Object = &corev1.Service{}
	kind := "Service"
	if e.Type.RoutesByName() {
		kind, object = string(e.Type), routeKinds[e.Type]()
	}
	observed := Observation{}
	switch err := from.Get(ctx, client.ObjectKey{Namespace: namespace, Name: e.Service}, object); {
	case meta.IsNoMatchError(err):
		observed.Waiting = missingAPI[e.Type]
	case apierrors.IsNotFound(err):
		observed.Waiting = fmt.Sprintf("%s %s has yet to be made", kind, e.Service)
	case err != nil:
		return observed, err
	}
	host, port, waiting := learn(e, object)
	if host != "" && port != 0 {
		observed.Address = net.JoinHostPort(host, strconv.Itoa(int(port)))
	}
	if waiting != "" {
		observed.Waiting = cmp.Or(observed.Waiting, fmt.Sprintf("%s %s %s", kind, e.Service, waiting))
	}
	if ingress, ok := object.(*networkingv1.Ingress); ok && len(ingress.Status.LoadBalancer.Ingress) == 0 {
		observed.Unconfirmed = fmt.Sprintf("Ingress %s has no address, so no controller may have taken it; "+
			"check className, or have the controller publish its address", e.Service)
	}
	return observed, nil
}

var routeKinds = map[v1alpha1.ExposureType]func() client.Object{
	v1alpha1.ExposeTLSRoute: func() client.Object { return &gatewayv1.TLSRoute{} },
	v1alpha1.ExposeIngress:  func() client.Object { return &networkingv1.Ingress{} },
	v1alpha1.ExposeRoute:    func() client.Object { return &routev1.Route{} },
}

var missingAPI = map[v1alpha1.ExposureType]string{
	v1alpha1.ExposeTLSRoute: "the cluster does not serve TLSRoute v1; install Gateway API 1.5 or later, or choose another type",
	v1alpha1.ExposeRoute:    "the cluster does not serve OpenShift's Routes; choose another type",
}

// learn completes the spec's address from an object, which may be empty. It is pure.
func learn(e plane.Entrance, object client.Object) (host string, port int32, waiting string) {
	switch o := object.(type) {
	case *corev1.Service:
		return ofService(e, o)
	case *gatewayv1.TLSRoute:
		accepted := slices.ContainsFunc(o.Status.Parents, func(gateway gatewayv1.RouteParentStatus) bool {
			return meta.IsStatusConditionTrue(gateway.Conditions, string(gatewayv1.RouteConditionAccepted))
		})
		if !accepted {
			waiting = "has been accepted by no Gateway; see its status, and check that the Gateway exists and takes this namespace's routes"
		}
		return e.Host, e.Port, waiting
	case *routev1.Route:
		admitted := slices.ContainsFunc(o.Status.Ingress, func(router routev1.RouteIngress) bool {
			return slices.ContainsFunc(router.Conditions, func(c routev1.RouteIngressCondition) bool {
				return c.Type == routev1.RouteAdmitted && c.Status == corev1.ConditionTrue
			})
		})
		if !admitted {
			waiting = "has been admitted by no router; its status says why"
		}
		return cmp.Or(e.Host, o.Spec.Host), e.Port, waiting
	}
	return e.Host, e.Port, ""
}

func ofService(e plane.Entrance, service *corev1.Service) (host string, port int32, waiting string) {
	port = cmp.Or(e.Port, e.ServicePort)
	switch balancers := service.Status.LoadBalancer.Ingress; {
	case e.Type == v1alpha1.ExposeClusterIP:
		return cmp.Or(e.Host, service.Spec.ClusterIP), port, ""
	case e.Type == v1alpha1.ExposeNodePort:
		if len(service.Spec.Ports) > 0 {
			port = service.Spec.Ports[0].NodePort
		}
		if len(service.Spec.Ports) == 0 || port == 0 || e.Port != 0 && port != e.Port {
			return e.Host, e.Port, "has yet to get its node port"
		}
		return e.Host, port, ""
	case len(balancers) == 0 || balancers[0].Hostname+balancers[0].IP == "":
		return e.Host, port, "waits for a load balancer to give it an address"
	default:
		// A name outlasts the addresses behind it.
		return cmp.Or(e.Host, strings.ToLower(balancers[0].Hostname), balancers[0].IP), port, ""
	}
}
