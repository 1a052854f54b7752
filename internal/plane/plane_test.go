package plane_test

import (
	"testing"

	. "github.com/onsi/gomega"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func profile(text string) string {
	return "configuration: {apiServer: {tlsSecurityProfile: " + text + "}}"
}

func TestTLSProfiles(t *testing.T) {
	for text, want := range map[string]struct {
		apiserver, etcd string
		ciphers         int
	}{
		"null":           {"VersionTLS12", "TLS1.2", 6},
		"{type: Old}":    {"VersionTLS10", "TLS1.2", 18},
		"{type: Modern}": {"VersionTLS13", "TLS1.3", 0},
		"{type: Custom, custom: {minTLSVersion: VersionTLS12, ciphers: [ECDHE-ECDSA-AES128-GCM-SHA256, DHE-RSA-AES128-GCM-SHA256]}}": {"VersionTLS12", "TLS1.2", 1},
		"{type: Custom, custom: {minTLSVersion: VersionTLS13, ciphers: [ECDHE-ECDSA-AES128-GCM-SHA256]}}":                            {"VersionTLS13", "TLS1.3", 0},
	} {
		g, tls := NewWithT(t), testshard.Plane(t, profile(text)).TLS
		g.Expect(tls.MinVersion).To(BeEquivalentTo(want.apiserver), text)
		g.Expect(tls.EtcdMinVersion()).To(Equal(want.etcd), text)
		g.Expect(cliflag.TLSCipherSuites(tls.Ciphers)).To(HaveLen(want.ciphers), text)
	}
}

func TestCheck(t *testing.T) {
	for spec, want := range map[string]string{
		profile("{type: Custom}"): "tlsSecurityProfile.type",
		profile("{type: Custom, custom: {minTLSVersion: VersionTLS13, ciphers: [AES-1]}}"):                             "custom.ciphers[0]",
		profile("{type: Custom, custom: {minTLSVersion: VersionTLS12, ciphers: [ECDHE-RSA-AES128-GCM-SHA256]}}"):       "needs ECDHE-ECDSA-AES128-GCM-SHA256",
		profile("{type: Custom, custom: {minTLSVersion: VersionTLS13, groups: [X25519]}}"):                             "custom.groups: Forbidden: unsupported",
		"etcd: {managed: {shards: [{name: a, resources: [{apiGroup: resource.k8s.io, resource: devicetaintrules}]}]}}": "set spec.version to 1.37 or later",
		"etcd: {managed: {quota: 1Ti}}":                                   "spec.etcd.managed.quota",
		"exposure: {host: API.example.com}":                               "spec.exposure.host",
		"exposure: {host: 192.0.2.300}":                                   "spec.exposure.host",
		"exposure: {type: Ingress, host: 192.0.2.1}":                      "give a DNS name",
		"exposure: {type: Ingress, host: a.test, tunnel: {host: a.test}}": "another entrance has that name",
		"exposure: {type: Ingress, host: a.test, annotations: {nginx.ingress.kubernetes.io/auth-tls-secret: other/ca}}":        "takes only ExternalDNS's",
		"exposure: {type: LoadBalancer, tunnel: {annotations: {cloud.test/tls-Secret: other/key}}}":                            "read or write a Secret",
		"exposure: {type: LoadBalancer, relay: {port: 1}}":                                                                     "spec.exposure.relay",
		"exposure: {type: NodePort, host: a.test, port: 30001, tunnel: {port: 30001}}":                                         "the API has that node port",
		"networking: {clusterNetwork: [{cidr: 10.244.0.0/16, hostPrefix: 8}]}":                                                 "from 16 to 30",
		"configuration: {apiServer: {flags: {etcd-servers-overrides: a}}}":                                                     "kinds are routed",
		"configuration: {apiServer: {flags: {etcd_servers: a}}}":                                                               "is not a flag's name",
		"configuration: {apiServer: {flags: {etcd-cafile: a}}}":                                                                "TLS rests on it",
		"configuration: {scheduler: {featureGates: {'A=true,B': true}}}":                                                       "is not a gate's name",
		"{hibernated: true, etcd: {managed: {shards: [{name: a, storage: {type: EmptyDir}, resources: [{resource: pods}]}]}}}": "hibernation would lose pods",
	} {
		NewWithT(t).Expect(plane.Check(&testshard.Spec(t, spec).Spec)).To(ConsistOf(MatchError(ContainSubstring(want))))
	}
}

func TestBackupIsReportedButDoesNotStopThePlane(t *testing.T) {
	p := testshard.Plane(t, "etcd: {managed: {backup: {platform: AWS}}}")
	NewWithT(t).Expect(plane.Unsupported(p.Spec)).To(ConsistOf(HaveField("Field", "spec.etcd.managed.backup")))
}

func TestRoutesAreCheckedAgainstTheVersionThatRuns(t *testing.T) {
	g := NewWithT(t)
	hcp := testshard.Spec(t, "etcd: {managed: {shards: [{name: a, resources: [{apiGroup: resource.k8s.io, resource: resourceclaims}]}]}}")
	rec := testshard.Plane(t, "version: v1.33.4").Record
	_, errs := plane.Resolve(hcp, rec)
	g.Expect(errs).To(ConsistOf(MatchError(ContainSubstring("the plane's version, v1.33.4, does not serve resourceclaims"))))
	hcp.Spec.Version = "v1.34.3"
	_, errs = plane.Resolve(hcp, rec)
	g.Expect(errs).To(BeEmpty())
}
