package plane

import (
	"cmp"
	"net"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// routedPort is where ingress controllers and Gateways usually listen for TLS.
const routedPort = 443

// Entrance is a server that is reached from outside the management cluster.
type Entrance struct {
	// Entrance has the defaults that follow from the spec. What is still empty is learnt from the objects.
	v1alpha1.Entrance
	Type v1alpha1.ExposureType
	// Service names all its objects, and ServicePort is the server's own.
	Service     string
	ServicePort int32
}

// Exposure returns the spec's, or else that of a plane which only pods reach.
func (p *Plane) Exposure() v1alpha1.Exposure { return exposureOf(p.Spec) }

func exposureOf(spec *v1alpha1.HostedControlPlaneSpec) v1alpha1.Exposure {
	e := ptr.Deref(spec.Exposure, v1alpha1.Exposure{})
	e.Type = cmp.Or(e.Type, v1alpha1.ExposeClusterIP)
	return e
}

// APIEntrance is that of the apiservers.
func (p *Plane) APIEntrance() Entrance { return apiEntrance(p.Exposure()) }

// TunnelEntrance is that of Konnectivity's server.
func (p *Plane) TunnelEntrance() Entrance { return tunnelEntrance(p.Exposure()) }

// RelayEntrance is that of the relay.
func (p *Plane) RelayEntrance() Entrance { return relayEntrance(p.Exposure()) }

func apiEntrance(e v1alpha1.Exposure) Entrance {
	if e.Type.RoutesByName() {
		e.Port = cmp.Or(e.Port, routedPort)
	}
	return Entrance{Entrance: e.Entrance, Type: e.Type, Service: APIServerService, ServicePort: APIServerPort}
}

func tunnelEntrance(e v1alpha1.Exposure) Entrance {
	return Entrance{Entrance: beside(apiEntrance(e), e.Tunnel, "-tunnel"), Type: e.Type, Service: TunnelService, ServicePort: TunnelPort}
}

func relayEntrance(e v1alpha1.Exposure) Entrance {
	return Entrance{Entrance: beside(apiEntrance(e), e.Relay, "-relay"), Type: e.Type, Service: RelayService, ServicePort: RelayPort}
}

// beside completes another entrance from the API's.
func beside(api Entrance, own v1alpha1.Entrance, suffix string) v1alpha1.Entrance {
	switch first, rest, _ := strings.Cut(api.Host, "."); {
	case api.Type == v1alpha1.ExposeNodePort:
		own.Host = cmp.Or(own.Host, api.Host)
	case api.Type.RoutesByName():
		// A sibling of the API's name is covered by the same wildcard record.
		if own.Port = cmp.Or(own.Port, api.Port); own.Host == "" && first != "" {
			own.Host = strings.TrimSuffix(first+suffix+"."+rest, ".")
		}
	}
	if own.Annotations == nil {
		// So that a load balancer is not public beside one that is internal.
		own.Annotations = inheritable(api.Annotations)
	}
	return own
}

// Konnectivity reports whether the apiservers reach the hosted cluster through its agents.
func (p *Plane) Konnectivity() bool {
	return !p.Local && ptr.Deref(p.Spec.AddOns.Konnectivity.Enabled, p.Spec.Exposure != nil)
}

// Relayed reports whether the hosted cluster's pods need the relay's entrance. They dial the API by
// its address, so their TLS handshake has no name to be routed by.
func (p *Plane) Relayed() bool { return !p.Local && p.Exposure().Type.RoutesByName() }

// Endpoint is the URL by which workers reach the API. It is empty until that is known.
func (p *Plane) Endpoint() string { return EndpointOf(p.Namespace, p.Record) }

// EndpointOf is Endpoint for a caller that has no valid spec.
func EndpointOf(namespace string, rec *record.Record) string {
	switch {
	case !rec.Addresses.Exposed:
		return APIServerURL(namespace)
	case rec.Addresses.API == "":
		return ""
	}
	return "https://" + rec.Addresses.API
}

// ExposedNames are those that the exposure adds to the API's certificate.
func (p *Plane) ExposedNames() []string {
	if p.Spec.Exposure == nil {
		return nil
	}
	return append(Hosts(p.Record.Addresses.API), p.Spec.Exposure.ExtraNames...)
}

// Hosts returns the host of an address, or nothing for one that is not known yet.
func Hosts(address string) []string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return []string{host}
	}
	return nil
}
