package record

import (
	"cmp"
	"slices"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// FollowIssuer takes the spec's issuer, as long as the tokens of the present one stay valid.
func (r *Record) FollowIssuer(spec *v1alpha1.HostedControlPlaneSpec) {
	wanted := cmp.Or(spec.IssuerURL, defaultIssuer)
	inherited := r.Restores.First != "" && wanted == defaultIssuer // see fillDefaultsFrom
	if accepts(spec, r.Issuer) && !inherited {
		r.Issuer = wanted
	}
}

// accepts reports whether a spec lists a former issuer.
func accepts(spec *v1alpha1.HostedControlPlaneSpec, issuer string) bool {
	return slices.Contains(spec.AcceptedIssuerURLs, issuer)
}

// Issuers returns all whose tokens are valid, each once. The first is that of new tokens.
func (r *Record) Issuers(spec *v1alpha1.HostedControlPlaneSpec) []string {
	others := slices.DeleteFunc(slices.Clone(spec.AcceptedIssuerURLs), func(url string) bool { return url == r.Issuer })
	return append([]string{r.Issuer}, others...)
}
