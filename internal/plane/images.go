package plane

import (
	"cmp"
	"strings"
)

// The versions of the programs that come with a plane, whichever its Kubernetes.
const (
	KonnectivityVersion = "v0.36.0"
	CoreDNSVersion      = "v1.12.1"
)

const upstreamRegistry = "registry.k8s.io"

// Registry is where upstream's images come from. mirror is the operator's, if it has one.
func (p *Plane) Registry(mirror string) string {
	return strings.TrimSuffix(cmp.Or(p.Spec.Images.Mirror, mirror, upstreamRegistry), "/")
}
