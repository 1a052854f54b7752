//go:build e2e

package e2e

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/test/e2e/internal/traefik"
)

// gatewayPort is free, as the test runs in the network namespace of the cluster's first node.
const gatewayPort = 9443

const (
	traefikClass = `
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: traefik}
spec: {controllerName: traefik.io/gateway-controller}`

	passthroughGateway = `
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: %s}
spec:
  gatewayClassName: traefik
  listeners:
  - name: tls
    port: %d
    protocol: TLS
    tls: {mode: Passthrough}
    allowedRoutes: {namespaces: {from: All}}`
)

// goesThroughTraefik has a real controller accept the plane's three TLSRoutes, and carry all of the worker's traffic.
func (s *site) goesThroughTraefik(g *WithT, p *hosted) {
	s.givenPod(g, p)
	module := strings.TrimSpace(execute(p.ctx, g, "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api"))
	for _, kind := range []string{"gatewayclasses", "gateways", "tlsroutes", "httproutes", "grpcroutes", "referencegrants", "backendtlspolicies"} {
		installCRD(p.ctx, g, readCRD(g, filepath.Join(module, "config/crd/standard/gateway.networking.k8s.io_"+kind+".yaml")))
	}
	gateways := newNamespace(p.t)
	applyYAML(p.ctx, g, traefikClass)
	applyYAML(p.ctx, g, fmt.Sprintf(passthroughGateway, gateways, gatewayPort))
	p.edit(g, func(spec *v1alpha1.HostedControlPlaneSpec) {
		spec.Exposure = &v1alpha1.Exposure{
			Type: v1alpha1.ExposeTLSRoute, Entrance: v1alpha1.Entrance{Host: routedName, Port: gatewayPort},
			Gateway: &v1alpha1.GatewayReference{Name: "edge", Namespace: gateways},
		}
	})
	g.Eventually(p.condition(v1alpha1.ConditionExposed)).Should(And(HavePrefix("False"), ContainSubstring("accepted by no Gateway")))

	program, err := traefik.Find(p.ctx)
	g.Expect(err).NotTo(HaveOccurred())
	runController(p.t, program, "--providers.kubernetesgateway", "--entrypoints.tls.address="+netip.AddrPortFrom(s.entrance, gatewayPort).String(),
		"--global.checknewversion=false", "--global.sendanonymoususage=false", "--log.level=INFO")
	s.joinsThroughRouter(g, p, gatewayPort)
}
