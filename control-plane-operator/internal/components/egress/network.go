package egress

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"
)

var (
	everywhere = prefixes("0.0.0.0/0", "::/0")
	// internet leaves out IPv6's private and link-local addresses, and NAT64, which leads to IPv4's.
	internet = prefixes("0.0.0.0/0", "2000::/3")
	// metadata is where clouds hand out a node's credentials. Most use a link-local address.
	metadata = prefixes("169.254.0.0/16", "fe80::/10", "100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32", "fd00:ec2::254/128", "fd20:ce::254/128")
	// notPublic has every range of IPv4 that clusters use within, since no API tells those of every network plugin's pods.
	notPublic = prefixes("10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "168.63.129.16/32", "169.254.0.0/16", "172.16.0.0/12",
		"192.0.0.0/24", "192.168.0.0/16", "198.18.0.0/15", "224.0.0.0/3")
)

// Network is what is known of the management cluster's addresses. The zero value does for one that has only private ones.
type Network struct {
	// API has the endpoints of the kubernetes Service.
	API []netip.AddrPort
	// PublicRanges hold those of its API, nodes, pods and Services that are public.
	PublicRanges []netip.Prefix
}

// NetworkOf gives equal values for the same objects in any order.
func NetworkOf(api *discoveryv1.EndpointSlice, services []networkingv1.ServiceCIDR, nodes []corev1.Node) Network {
	n := Network{API: endpointsOf(api)}
	for _, endpoint := range n.API {
		n.add(single(endpoint.Addr()))
	}
	for _, ranges := range services {
		for _, prefix := range prefixes(ranges.Spec.CIDRs...) {
			n.add(prefix)
		}
	}
	for i := range nodes {
		n.addNode(&nodes[i])
	}
	slices.SortFunc(n.PublicRanges, netip.Prefix.Compare)
	n.PublicRanges = slices.Compact(n.PublicRanges)
	return n
}

func endpointsOf(api *discoveryv1.EndpointSlice) (endpoints []netip.AddrPort) {
	for _, endpoint := range api.Endpoints {
		for _, text := range endpoint.Addresses {
			for _, port := range api.Ports {
				if address, err := netip.ParseAddr(text); err == nil {
					endpoints = append(endpoints, netip.AddrPortFrom(address, uint16(ptr.Deref(port.Port, 443))))
				}
			}
		}
	}
	slices.SortFunc(endpoints, netip.AddrPort.Compare)
	return endpoints
}

// addNode takes the surroundings of its pods too, so that the next node seldom changes every plane's policy.
func (n *Network) addNode(node *corev1.Node) {
	for _, pods := range prefixes(node.Spec.PodCIDRs...) {
		n.add(widen(pods, 16))
	}
	for _, a := range node.Status.Addresses {
		// With IPv6, some clouds give pods addresses beside their node's.
		if address, err := netip.ParseAddr(a.Address); err == nil {
			n.add(widen(single(address), 32))
		}
	}
}

func (n *Network) add(prefix netip.Prefix) {
	within := func(outer netip.Prefix) bool { return covers(outer, prefix) }
	if slices.ContainsFunc(internet, within) && !slices.ContainsFunc(notPublic, within) {
		n.PublicRanges = append(n.PublicRanges, prefix.Masked())
	}
}

// Equal reports whether both give the same policies.
func (n Network) Equal(other Network) bool {
	return slices.Equal(n.API, other.API) && slices.Equal(n.PublicRanges, other.PublicRanges)
}

// apiPorts always has the Service's own port, which is the one that some network plugins see, and the usual one behind it.
func (n Network) apiPorts() []int32 {
	ports := []int32{443, 6443}
	for _, endpoint := range n.API {
		ports = append(ports, int32(endpoint.Port()))
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

func (n Network) apiOn(port int32) (addresses []netip.Prefix) {
	for _, endpoint := range n.API {
		if int32(endpoint.Port()) == port {
			addresses = append(addresses, single(endpoint.Addr()))
		}
	}
	return addresses
}

// widen returns the IPv4 range of at most that length, or the IPv6 site, around a prefix.
func widen(prefix netip.Prefix, bits int) netip.Prefix {
	if prefix.Addr().Is6() {
		bits = 48
	}
	return netip.PrefixFrom(prefix.Addr(), min(bits, prefix.Bits())).Masked()
}

func single(address netip.Addr) netip.Prefix {
	address = address.Unmap()
	return netip.PrefixFrom(address, address.BitLen())
}

func covers(outer, inner netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}

// prefixes leaves out what is no range.
func prefixes(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			all = append(all, prefix)
		}
	}
	return all
}
