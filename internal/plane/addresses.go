package plane

import (
	"fmt"
	"net"
	"strconv"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/support/shard"
)

// The ports of a plane's pods.
const (
	etcdClientPort = 2379
	etcdPeerPort   = 2380
	// SidecarPort serves a member's probes and the free space on its volume.
	SidecarPort = 9980
	// DrainPort is where a member's sidecar takes it out of service.
	DrainPort     = 9981
	APIServerPort = 6443
	// ProxyPort is Konnectivity's for the apiservers, and TunnelPort for its agents.
	ProxyPort  = 8131
	TunnelPort = 8132
	RelayPort  = 8133
	// The router's two ports are for kubelet and for scrapers. It serves kube-apiserver on a socket.
	RouterLivePort    = 9982
	RouterMetricsPort = 9983
)

// The Services in front of those ports.
const (
	APIServerService = "kube-apiserver"
	ProxyService     = "konnectivity-proxy"
	TunnelService    = "konnectivity-server"
	RelayService     = "shardplane-relay"
)

// ServiceHost is a Service's name in any cluster. It stops short of the cluster's domain, which
// the search path of every pod supplies.
func ServiceHost(service, namespace string) string { return service + "." + namespace + ".svc" }

// APIServerURL is where pods of the management cluster reach the plane's API.
func APIServerURL(namespace string) string {
	return httpsURL(ServiceHost(APIServerService, namespace), APIServerPort)
}

// ProxyURL is where the apiservers reach Konnectivity.
func ProxyURL(namespace string) string {
	return httpsURL(ServiceHost(ProxyService, namespace), ProxyPort)
}

// ServiceEndpoints is where pods of the management cluster reach a shard.
func (p *Plane) ServiceEndpoints(s shard.Shard) []string { return ServiceEndpoints(s, p.Namespace) }

// ServiceEndpoints is the method of that name, for those who have only a plane's record.
func ServiceEndpoints(s shard.Shard, namespace string) []string {
	if !s.Managed() {
		return s.Endpoints
	}
	return []string{httpsURL(ServiceHost(s.Names().ClientService, namespace), etcdClientPort)}
}

// PodMembers is where a shard's members listen when they run as pods.
func PodMembers(s shard.Shard, namespace string) []etcdcluster.Member {
	var members []etcdcluster.Member
	for _, name := range s.MemberNames() {
		host := fmt.Sprintf("%s.%s", name, ServiceHost(s.Names().DiscoveryService, namespace))
		members = append(members, etcdcluster.Member{
			Name:      name,
			ClientURL: httpsURL(host, etcdClientPort),
			PeerURL:   httpsURL(host, etcdPeerPort),
		})
	}
	return members
}

func httpsURL(host string, port int) string {
	return "https://" + net.JoinHostPort(host, strconv.Itoa(port))
}
