package plane

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// TLS is a security profile in the terms that Go servers take.
type TLS struct {
	MinVersion configv1.TLSProtocolVersion
	// Ciphers are the IANA names of the suites below TLS 1.3. Go always allows those of 1.3.
	Ciphers []string
}

// EtcdMinVersion is the minimum in etcd's spelling. etcd goes no lower than 1.2.
func (t TLS) EtcdMinVersion() string {
	if t.MinVersion == configv1.VersionTLS13 {
		return "TLS1.3"
	}
	return "TLS1.2"
}

// requiredCipher is the one that HTTP/2 demands of a server with an ECDSA key.
const requiredCipher = "ECDHE-ECDSA-AES128-GCM-SHA256"

// suites maps the OpenSSL names that profiles use to the suites that Go implements.
var suites = map[string]uint16{
	requiredCipher:                  tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
	"ECDHE-RSA-AES128-GCM-SHA256":   tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
	"ECDHE-ECDSA-AES256-GCM-SHA384": tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
	"ECDHE-RSA-AES256-GCM-SHA384":   tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
	"ECDHE-ECDSA-CHACHA20-POLY1305": tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
	"ECDHE-RSA-CHACHA20-POLY1305":   tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
	"ECDHE-ECDSA-AES128-SHA256":     tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256,
	"ECDHE-RSA-AES128-SHA256":       tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256,
	"ECDHE-ECDSA-AES128-SHA":        tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA,
	"ECDHE-RSA-AES128-SHA":          tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA,
	"ECDHE-ECDSA-AES256-SHA":        tls.TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA,
	"ECDHE-RSA-AES256-SHA":          tls.TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA,
	"AES128-GCM-SHA256":             tls.TLS_RSA_WITH_AES_128_GCM_SHA256,
	"AES256-GCM-SHA384":             tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
	"AES128-SHA256":                 tls.TLS_RSA_WITH_AES_128_CBC_SHA256,
	"AES128-SHA":                    tls.TLS_RSA_WITH_AES_128_CBC_SHA,
	"AES256-SHA":                    tls.TLS_RSA_WITH_AES_256_CBC_SHA,
	"DES-CBC3-SHA":                  tls.TLS_RSA_WITH_3DES_EDE_CBC_SHA,
}

func resolveTLS(spec *v1alpha1.HostedControlPlaneSpec) (TLS, field.ErrorList) {
	path := field.NewPath("spec", "configuration", "apiServer", "tlsSecurityProfile")
	asked := cmp.Or(spec.Configuration.APIServer.TLSSecurityProfile, &configv1.TLSSecurityProfile{})
	profile := configv1.TLSProfiles[cmp.Or(asked.Type, configv1.TLSProfileIntermediateType)]
	var errs field.ErrorList
	if asked.Type == configv1.TLSProfileCustomType && asked.Custom != nil {
		profile = &asked.Custom.TLSProfileSpec
		errs = checkCustomTLS(path.Child("custom"), profile)
	}
	if profile == nil {
		return TLS{}, field.ErrorList{field.Invalid(path.Child("type"), asked.Type, "use Old, Intermediate, Modern, or Custom with a custom block")}
	}
	t := TLS{MinVersion: cmp.Or(profile.MinTLSVersion, configv1.VersionTLS12)}
	if t.MinVersion == configv1.VersionTLS13 {
		return t, errs
	}
	for _, name := range profile.Ciphers {
		if id, ok := suites[name]; ok {
			t.Ciphers = append(t.Ciphers, tls.CipherSuiteName(id))
		}
	}
	return t, errs
}

func checkCustomTLS(path *field.Path, profile *configv1.TLSProfileSpec) field.ErrorList {
	var errs field.ErrorList
	// A profile allows suites and does not demand them, so real ones that Go lacks do no harm.
	known := configv1.TLSProfiles[configv1.TLSProfileOldType].Ciphers
	for i, name := range profile.Ciphers {
		if !slices.Contains(known, name) && !strings.HasPrefix(name, "DHE-RSA-") {
			errs = append(errs, field.Invalid(path.Child("ciphers").Index(i), name, "not a known cipher; use OpenSSL's names, such as "+requiredCipher))
		}
	}
	if profile.MinTLSVersion != configv1.VersionTLS13 && !slices.Contains(profile.Ciphers, requiredCipher) {
		errs = append(errs, field.Required(path.Child("ciphers"), fmt.Sprintf(
			"HTTP/2 below TLS 1.3 needs %s; add it, or set minTLSVersion to %s", requiredCipher, configv1.VersionTLS13)))
	}
	if len(profile.Groups) > 0 {
		errs = append(errs, field.Forbidden(path.Child("groups"), "unsupported, because etcd has no setting for key exchange groups; remove this field"))
	}
	return errs
}
