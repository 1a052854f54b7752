package plane_test

import (
	"testing"

	. "github.com/onsi/gomega"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/testshard"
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
		"etcd: {managed: {quota: 1Ti}}": "spec.etcd.managed.quota",
	} {
		NewWithT(t).Expect(plane.Check(&testshard.Spec(t, spec).Spec)).To(ConsistOf(MatchError(ContainSubstring(want))))
	}
}

func TestBackupIsReportedButDoesNotStopThePlane(t *testing.T) {
	p := testshard.Plane(t, "etcd: {managed: {backup: {platform: AWS}}}")
	NewWithT(t).Expect(plane.Unsupported(p.Spec)).To(ConsistOf(HaveField("Field", "spec.etcd.managed.backup")))
}
