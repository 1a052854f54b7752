package plane

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

const maxFlagBytes = 4 << 10

var (
	// Kubernetes reads an underscore as a dash, which would get a flag past the list below.
	flagName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,127}$`)
	gateName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,127}$`)
)

// reservedFlags are patterns of names, each with the reason why a spec cannot set them.
var reservedFlags = []struct {
	why      string
	patterns []string
}{
	{"kinds are routed to their shards by it; use spec.etcd", []string{
		"etcd-servers*", "etcd-prefix", "storage-backend", "emulated-version", "emulation-*"}},
	{"moves and restores pass clients from one apiserver to the next by it; remove it", []string{"shutdown-*", "permit-*-sharing"}},
	{"TLS rests on it; use spec.certificates, spec.exposure or tlsSecurityProfile", []string{
		"tls-*", "etcd-*file", "client-ca-file", "root-ca-file", "cert-dir", "requestheader-*", "proxy-client-*", "kubelet-client-*",
		"cluster-signing-*-file", "egress-selector-config-file"}},
	{"Services and probes rest on it; use spec.exposure", []string{
		"bind-address", "secure-port", "advertise-address", "endpoint-reconciler-type", "anonymous-auth", "kubeconfig", "*-kubeconfig", "master", "leader-elect"}},
	{"tokens rest on it; use spec.issuerURL, spec.acceptedIssuerURLs or spec.certificates", []string{"service-account-issuer", "service-account-*key-file", "service-account-signing-endpoint"}},
	{"nodes and Shardplane's own clients are authorized by it", []string{"authorization-mode", "authorization-config"}},
	{"stored Secrets could become unreadable; use spec.encryption", []string{"encryption-provider-*"}},
	{"use spec.networking", []string{"service-cluster-ip-range", "cluster-cidr", "allocate-node-cidrs", "node-cidr-mask-size*"}},
	{"use the apiServer's audit", []string{"audit-policy-file", "audit-webhook-config-file"}},
	{"use the apiServer's authentication", []string{"authentication-config", "oidc-*"}},
	{"use featureGates", []string{"feature-gates"}},
	{"the program would end at once", []string{"help", "version", "write-config-to", "cleanup", "init-only"}},
}

func checkPrograms(spec *v1alpha1.HostedControlPlaneSpec) field.ErrorList {
	c, path := spec.Configuration, field.NewPath("spec", "configuration")
	return slices.Concat(
		checkProgram(path.Child("apiServer"), c.APIServer.ProgramConfiguration),
		checkProgram(path.Child("controllerManager"), c.ControllerManager),
		checkProgram(path.Child("scheduler"), c.Scheduler),
		checkProgram(field.NewPath("spec", "addOns", "kubeProxy"), spec.AddOns.KubeProxy.ProgramConfiguration))
}

func checkProgram(path *field.Path, c v1alpha1.ProgramConfiguration) (errs field.ErrorList) {
	for _, name := range slices.Sorted(maps.Keys(c.Flags)) {
		switch at, value := path.Child("flags").Key(name), c.Flags[name]; {
		case !flagName.MatchString(name):
			errs = append(errs, field.Forbidden(at, "is not a flag's name; write lower-case letters, digits and dashes, with no dash in front"))
		case whyReserved(name) != "":
			errs = append(errs, field.Forbidden(at, "cannot be set: "+whyReserved(name)))
		case len(value) > maxFlagBytes || strings.ContainsRune(value, 0):
			errs = append(errs, field.Forbidden(at, "its value must have at most 4 KiB, and no NUL"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.FeatureGates)) {
		if !gateName.MatchString(name) {
			errs = append(errs, field.Forbidden(path.Child("featureGates").Key(name), "is not a gate's name; write letters and digits, such as ImageVolume"))
		}
	}
	return errs
}

func whyReserved(flag string) string {
	for _, reserved := range reservedFlags {
		for _, pattern := range reserved.patterns {
			if matches, _ := filepath.Match(pattern, flag); matches { // the patterns are well formed
				return reserved.why
			}
		}
	}
	return ""
}
