package addonplan

import (
	"maps"
	"net/url"
	"strconv"

	"github.com/shardplane/shardplane/internal/plane"
)

// Values are what a template sees. docs/how-to/add-ons.md lists them, and they may only grow.
type Values struct {
	Plane  Plane
	Shards []Shard
	// Shard is set in a component that is rendered for each.
	Shard *Shard
	// Kubeconfig names the Secret of the add-on's identity.
	Kubeconfig string
}

// Plane is what a template sees of the plane.
type Plane struct {
	Name, Namespace string
	Labels          map[string]string
	// Version is never ahead of an apiserver's.
	Version, Registry string
	// Endpoint is for workers, and InternalEndpoint for pods of the management cluster.
	Endpoint, InternalEndpoint string
	Host                       string
	Port                       int
	ServiceCIDRs, PodCIDRs     []string
	DNSAddress                 string
}

// Shard is what a template sees of a shard.
type Shard struct {
	Name      string
	Resources []string
	Replicas  int32
	// Workload is the name of its StatefulSet, and Endpoints are its URLs.
	Workload  string
	Endpoints []string
}

// ValuesOf returns those of a plane that has these labels. mirror is the operator's.
func ValuesOf(p *plane.Plane, labels map[string]string, mirror string) Values {
	v := Values{Plane: Plane{
		Name: p.Name, Namespace: p.Namespace, Labels: maps.Collect(maps.All(labels)),
		Version: p.Record.Versions().AddOns, Registry: p.Registry(mirror),
		Endpoint: p.Endpoint(), InternalEndpoint: plane.APIServerURL(p.Namespace),
		ServiceCIDRs: p.Record.ServiceCIDRs, PodCIDRs: []string{}, DNSAddress: p.DNSAddress().String(),
	}}
	if endpoint, err := url.Parse(v.Plane.Endpoint); err == nil {
		v.Plane.Host = endpoint.Hostname()
		v.Plane.Port, _ = strconv.Atoi(endpoint.Port()) // it is 0 while there is no endpoint
	}
	for _, r := range p.PodRanges() {
		v.Plane.PodCIDRs = append(v.Plane.PodCIDRs, r.String())
	}
	for _, s := range p.Shards {
		v.Shards = append(v.Shards, Shard{
			Name: s.Name, Resources: append([]string{}, s.Kinds()...), Replicas: s.Replicas,
			Workload: s.Names().Workload, Endpoints: p.ServiceEndpoints(s),
		})
	}
	return v
}
