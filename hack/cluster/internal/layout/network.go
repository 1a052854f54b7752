package layout

import (
	"fmt"
	"net/netip"
)

// prefix picks the cluster's address family. No range is routed beyond the cluster's namespaces.
func (s Spec) prefix(v4, v6 string, numbers ...any) netip.Prefix {
	format := v4
	if s.IPv6 {
		format = v6
	}
	return netip.MustParsePrefix(fmt.Sprintf(format, numbers...))
}

// Link is a node's address, with the length of the network between nodes.
func (s Spec) Link(n Node) netip.Prefix { return s.prefix("10.80.0.%d/24", "fd00:80::%d/64", n) }

// IP is a node's address.
func (s Spec) IP(n Node) netip.Addr { return s.Link(n).Addr() }

// Pods covers the pods of all nodes.
func (s Spec) Pods() netip.Prefix { return s.prefix("10.81.0.0/16", "fd00:81::/32") }

// PodsOf covers the pods of one node.
func (s Spec) PodsOf(n Node) netip.Prefix { return s.prefix("10.81.%d.0/24", "fd00:81:%d::/64", n) }

// Services covers cluster IPs. It is not the usual range, which hosted planes take.
func (s Spec) Services() netip.Prefix { return s.prefix("10.82.0.0/16", "fd00:82::/112") }

// DNS is the cluster IP of CoreDNS.
func (s Spec) DNS() netip.Addr { return s.prefix("10.82.0.53/32", "fd00:82::53/128").Addr() }

// APIServer is the URL of the cluster's own API server.
func (s Spec) APIServer() string {
	return "https://" + netip.AddrPortFrom(s.IP(ControlNode), 6443).String()
}
