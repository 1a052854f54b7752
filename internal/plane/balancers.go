package plane

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// namesOne matches the annotations by which a Service asks for one particular address, name or balancer.
var namesOne = regexp.MustCompile(`(?i)(` + strings.Join([]string{
	`/loadBalancerIPs`, // MetalLB, Calico, kube-vip
	`lbipam\.cilium\.io/ips`, `/lb-ipam-ips`,
	`aws-load-balancer-(eip-allocations|private-ipv4-addresses|ipv6-addresses)`,
	`azure-(pip-name(-ipv6)?|dns-label-name|pls-name|pls-ip-configuration-ip-address)`,
	`load-?balancer-(id|name|hostname|address|ip|ipv4|ipv6|ip-addresses)`,
	`hetzner\.cloud/(name|hostname|private-ipv4)`,
	`openstack\.org/(hostname|port-id)`,
	`/reserved-ips`,
}, "|") + `)$`)

// sharesAddress matches those by which Services with different ports may have the same address.
var sharesAddress = regexp.MustCompile(`(/allow-shared-ip|sharing-key)$`)

// inheritable returns the annotations of one Service that are right for a second too.
func inheritable(annotations map[string]string) map[string]string {
	shared := slices.ContainsFunc(slices.Collect(maps.Keys(annotations)), sharesAddress.MatchString)
	inherited := maps.Clone(annotations)
	maps.DeleteFunc(inherited, func(key, _ string) bool {
		return strings.HasPrefix(key, externalDNS) || !shared && namesOne.MatchString(key)
	})
	return inherited
}
