package egress

import (
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// server is one that a spec tells the apiserver to call.
type server struct {
	host string
	port int32
}

func parseServer(rawURL string) server {
	s := server{port: 443}
	if u, err := url.Parse(rawURL); err == nil { // validation reports one that is malformed
		s.host = strings.ToLower(u.Hostname())
		if port, err := strconv.ParseUint(u.Port(), 10, 16); err == nil && port != 0 {
			s.port = int32(port)
		}
	}
	return s
}

// destination is known for an address and for a Service, as seen from a pod in namespace.
func (s server) destination(namespace string) (_ v1alpha1.EgressDestination, known bool) {
	if address, err := netip.ParseAddr(s.host); err == nil {
		return v1alpha1.EgressDestination{CIDR: single(address).String(), Ports: []int32{s.port}}, true
	}
	if service, _, qualified := strings.Cut(s.host+".", ".svc."); qualified && strings.Contains(service, ".") {
		namespace = service[strings.LastIndex(service, ".")+1:]
	} else if s.host == "" || s.host == "localhost" || strings.Contains(s.host, ".") {
		return v1alpha1.EgressDestination{}, false
	}
	// All ports, because a policy sees that of the pod behind the Service.
	return v1alpha1.EgressDestination{InNamespace: namespace}, len(validation.IsDNS1123Label(namespace)) == 0
}
