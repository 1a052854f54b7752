package kubeflags

import (
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
)

// KonnectivityHealthPort is where its server answers probes.
const KonnectivityHealthPort = 8092

// KonnectivityServer returns its flags. An agent connects to every server, so an apiserver may use any.
func KonnectivityServer(p *plane.Plane, pki credentials.Dir) []string {
	files := pki.Konnectivity()
	flags := []string{
		"--mode=http-connect",
		fmt.Sprint("--server-port=", plane.ProxyPort),
		"--server-cert=" + files.Serving.Cert,
		"--server-key=" + files.Serving.Key,
		"--server-ca-cert=" + files.Serving.CA,
		fmt.Sprint("--agent-port=", plane.TunnelPort),
		"--cluster-cert=" + files.Serving.Cert,
		"--cluster-key=" + files.Serving.Key,
		"--agent-namespace=kube-system",
		"--agent-service-account=konnectivity-agent",
		"--authentication-audience=" + credentials.KonnectivityName,
		"--kubeconfig=" + files.Kubeconfig,
		// Each agent's token is reviewed once for each server, and all connect at once after a restart.
		"--kubeconfig-qps=100",
		"--kubeconfig-burst=200",
		fmt.Sprint("--server-count=", p.Replicas()),
		// A kubelet is reached through its own node's agent.
		"--proxy-strategies=destHost,default",
		// Load balancers drop connections that are idle for a minute or more.
		"--keepalive-time=30s",
		fmt.Sprint("--health-port=", KonnectivityHealthPort),
		"--tls-min-version=" + string(max(p.TLS.MinVersion, configv1.VersionTLS12)),
	}
	// It refuses those that Go calls insecure.
	ciphers := slices.DeleteFunc(slices.Clone(p.TLS.Ciphers), func(name string) bool {
		return !slices.ContainsFunc(tls.CipherSuites(), func(secure *tls.CipherSuite) bool { return secure.Name == name })
	})
	if len(ciphers) > 0 {
		flags = append(flags, "--cipher-suites="+strings.Join(ciphers, ","))
	}
	return flags
}

// KonnectivityAgent returns those of its flags that follow from the plane.
func KonnectivityAgent(p *plane.Plane) []string {
	host, port, _ := net.SplitHostPort(p.Record.Addresses.Tunnel) // it does not run without an address
	return []string{"--proxy-server-host=" + host, "--proxy-server-port=" + port}
}

// KubeProxy returns those of its flags that follow from the plane.
func KubeProxy(p *plane.Plane) (flags []string) {
	if cidrs := p.PodCIDRs(); cidrs != "" {
		flags = append(flags, "--cluster-cidr="+cidrs)
	}
	return append(flags, Extra(p.Spec.AddOns.KubeProxy.ProgramConfiguration)...)
}
