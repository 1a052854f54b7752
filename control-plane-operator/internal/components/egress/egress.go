// Package egress declares the NetworkPolicies that say where a plane's pods may connect to.
package egress

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/assets"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podcmd/seeds"
	"github.com/shardplane/shardplane/internal/apiserver/serverconfig"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/component"
)

type (
	rule = networkingv1.NetworkPolicyEgressRule
	peer = networkingv1.NetworkPolicyPeer
)

// dnsPorts are those on which distributions have CoreDNS listen.
var dnsPorts = []int32{53, 1053, 5353, 8053}

type values struct {
	Plane string
	// Servers are the app labels by which the plane's Services select.
	Servers            []string
	DNSPorts           []int32
	ManagementPorts    []networkingv1.NetworkPolicyPort
	Allowed, APIServer []rule
	AllButMetadata     []peer
}

// New declares the policies of a plane that runs in the given network.
func New(p *plane.Plane, management Network) *component.Component {
	v := values{
		Plane:           p.Name,
		Servers:         []string{plane.APIServerService, plane.TunnelService, seeds.Name, seeds.MoverName},
		DNSPorts:        dnsPorts,
		ManagementPorts: tcp(management.apiPorts()...),
		APIServer:       apiServerRules(p, management),
		AllButMetadata:  blocks(everywhere, metadata),
	}
	for _, s := range p.Running() {
		v.Servers = append(v.Servers, s.Names().Workload)
	}
	for _, destination := range p.Spec.Egress.Allow {
		v.Allowed = append(v.Allowed, allow(destination))
	}
	usesStore := p.Record.Backups.Running != nil || p.Record.Restore != nil || p.Spec.Backups.Continuous != nil
	return component.New("egress", assets.Egress, v).OnlyIf(usesStore, "store.yaml")
}

func apiServerRules(p *plane.Plane, management Network) (rules []rule) {
	if ptr.Deref(p.Spec.Egress.Internet, true) {
		rules = append(rules, rule{To: blocks(internet, slices.Concat(notPublic, management.PublicRanges))})
	}
	// A policy cannot follow a name. One of these that leads to a private address needs spec.egress.allow.
	for _, url := range serverconfig.URLs(p.Spec.Configuration.APIServer) {
		if destination, known := parseServer(url).destination(p.Namespace); known {
			rules = append(rules, allow(destination))
		}
	}
	for _, s := range p.Shards {
		for _, url := range s.Endpoints {
			rules = append(rules, etcdRule(parseServer(url), p.Namespace, management))
		}
	}
	return rules
}

// etcdRule opens the port of a server with a name on every address, as the plane is nothing without it.
func etcdRule(s server, namespace string, management Network) rule {
	if destination, known := s.destination(namespace); known {
		return allow(destination)
	}
	anyPod := peer{NamespaceSelector: &metav1.LabelSelector{}} // to Cilium, no range has any
	return rule{To: append(blocks(everywhere, slices.Concat(metadata, management.apiOn(s.port))), anyPod), Ports: tcp(s.port)}
}

func allow(destination v1alpha1.EgressDestination) rule {
	to := peer{IPBlock: &networkingv1.IPBlock{CIDR: destination.CIDR}}
	if name := destination.InNamespace; name != "" {
		to = peer{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: name}}}
	}
	return rule{To: []peer{to}, Ports: tcp(destination.Ports...)}
}

func tcp(numbers ...int32) (ports []networkingv1.NetworkPolicyPort) {
	for _, number := range numbers {
		ports = append(ports, networkingv1.NetworkPolicyPort{Protocol: new(corev1.ProtocolTCP), Port: new(intstr.FromInt32(number))})
	}
	return ports
}

// blocks gives each range those exceptions that lie strictly within it. An apiserver takes no others.
func blocks(ranges, exceptions []netip.Prefix) (peers []peer) {
	for _, within := range ranges {
		block := &networkingv1.IPBlock{CIDR: within.String()}
		for _, exception := range exceptions {
			if covers(within, exception) && exception != within {
				block.Except = append(block.Except, exception.String())
			}
		}
		peers = append(peers, peer{IPBlock: block})
	}
	return peers
}
