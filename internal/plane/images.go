package plane

import (
	"cmp"
	"slices"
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

// Images are those of upstream's programs. Etcd is empty for shards that someone else runs.
type Images struct {
	Etcd, APIServer, ControllerManager, Scheduler, KonnectivityServer string
	// Workers pull these.
	KonnectivityAgent, KubeProxy, CoreDNS string
}

// Images returns those that the plane is to run now.
func (p *Plane) Images(mirror string) Images {
	own, versions, registry := p.Spec.Images, p.Record.Versions(), p.Registry(mirror)+"/"
	images := Images{
		APIServer:          cmp.Or(own.KubeAPIServer, registry+"kube-apiserver:"+versions.APIServers),
		ControllerManager:  cmp.Or(own.KubeControllerManager, registry+"kube-controller-manager:"+versions.Controllers),
		Scheduler:          cmp.Or(own.KubeScheduler, registry+"kube-scheduler:"+versions.Controllers),
		KonnectivityServer: cmp.Or(own.KonnectivityServer, registry+"kas-network-proxy/proxy-server:"+KonnectivityVersion),
		KonnectivityAgent:  cmp.Or(own.KonnectivityAgent, registry+"kas-network-proxy/proxy-agent:"+KonnectivityVersion),
		KubeProxy:          cmp.Or(own.KubeProxy, registry+"kube-proxy:"+versions.AddOns),
		CoreDNS:            cmp.Or(own.CoreDNS, registry+"coredns/coredns:"+CoreDNSVersion),
	}
	if p.Managed() {
		images.Etcd = cmp.Or(own.Etcd, registry+"etcd:"+p.EtcdVersion())
	}
	return images
}

// All lists them.
func (i Images) All() []string {
	all := []string{i.Etcd, i.APIServer, i.ControllerManager, i.Scheduler, i.KonnectivityServer, i.KonnectivityAgent, i.KubeProxy, i.CoreDNS}
	return slices.DeleteFunc(all, func(image string) bool { return image == "" })
}
