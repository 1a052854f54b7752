package plane

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// PodRange is a range of pod addresses, and the prefix length of each node's part of it.
type PodRange struct {
	netip.Prefix
	HostPrefix int
}

// PodRanges is empty if the network plugin hands out addresses by itself.
func (p *Plane) PodRanges() (ranges []PodRange) {
	for _, entry := range p.Spec.Networking.ClusterNetwork {
		ranges = append(ranges, podRange(entry))
	}
	return ranges
}

// PodCIDRs is PodRanges as Kubernetes' flags take it.
func (p *Plane) PodCIDRs() string {
	var cidrs []string
	for _, r := range p.PodRanges() {
		cidrs = append(cidrs, r.String())
	}
	return strings.Join(cidrs, ",")
}

func podRange(entry v1alpha1.ClusterNetworkEntry) PodRange {
	r := PodRange{HostPrefix: 64}
	if r.Prefix, _ = parseRange(entry.CIDR); r.Addr().Is4() { // checkNetworks reports the problem
		r.HostPrefix = 24
	}
	r.HostPrefix = cmp.Or(int(entry.HostPrefix), r.HostPrefix)
	return r
}

// ServiceRange is the primary one.
func (p *Plane) ServiceRange() netip.Prefix {
	primary, _ := netip.ParsePrefix(p.Record.ServiceCIDRs[0]) // it was checked before it was recorded
	return primary.Masked()
}

// DNSAddress is that of the hosted cluster's DNS Service: by custom the tenth of the range, or else its last but one.
func (p *Plane) DNSAddress() netip.Addr {
	within := p.ServiceRange()
	address := within.Addr()
	for i := 0; i < 10 && within.Contains(address.Next().Next()); i++ {
		address = address.Next()
	}
	return address
}

func parseRange(cidr string) (_ netip.Prefix, problem string) {
	switch prefix, err := netip.ParsePrefix(cidr); {
	case err != nil || prefix.Addr().Is4In6():
		return prefix, "is not a CIDR range; write one such as 10.244.0.0/16 or fd00:10:244::/56"
	case prefix != prefix.Masked():
		return prefix, "has host bits set; write " + prefix.Masked().String()
	default:
		return prefix, ""
	}
}

// maxNodeBits is how much longer than its range kube-controller-manager lets a node's prefix be.
const maxNodeBits = 16

func checkNetworks(spec *v1alpha1.HostedControlPlaneSpec) (errs field.ErrorList) {
	var families []bool
	for i, entry := range spec.Networking.ClusterNetwork {
		path, r := field.NewPath("spec", "networking", "clusterNetwork").Index(i), podRange(entry)
		overlaps := slices.ContainsFunc(spec.Networking.ServiceNetwork, func(services v1alpha1.ServiceNetworkEntry) bool {
			prefix, err := netip.ParsePrefix(services.CIDR)
			return err == nil && prefix.Overlaps(r.Prefix)
		})
		longest := min(r.Bits()+maxNodeBits, r.Addr().BitLen()-2)
		switch _, problem := parseRange(entry.CIDR); {
		case problem != "":
			errs = append(errs, field.Invalid(path.Child("cidr"), entry.CIDR, problem))
		case overlaps:
			errs = append(errs, field.Invalid(path.Child("cidr"), entry.CIDR, "overlaps the serviceNetwork; choose another range"))
		case slices.Contains(families, r.Addr().Is4()):
			errs = append(errs, field.Invalid(path.Child("cidr"), entry.CIDR, "is a second range of one IP family; list one range, or one IPv4 and one IPv6 range"))
		case r.HostPrefix < r.Bits() || r.HostPrefix > longest:
			errs = append(errs, field.Invalid(path.Child("hostPrefix"), r.HostPrefix, fmt.Sprintf("does not divide %s among nodes; set it to a length from %d to %d", entry.CIDR, r.Bits(), longest)))
		}
		families = append(families, r.Addr().Is4())
	}
	return errs
}
