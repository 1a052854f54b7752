package record_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

func TestTheIssuerChangesOnlyWhenAskedAndStaysAccepted(t *testing.T) {
	const old, next = "https://old.test", "https://new.test"
	for name, c := range map[string]struct {
		spec     v1alpha1.HostedControlPlaneSpec
		restored string
		want     []string
	}{
		"a second one":     {spec: v1alpha1.HostedControlPlaneSpec{IssuerURL: old, AcceptedIssuerURLs: []string{next, old}}, want: []string{old, next}},
		"changed places":   {spec: v1alpha1.HostedControlPlaneSpec{IssuerURL: next, AcceptedIssuerURLs: []string{old}}, want: []string{next, old}},
		"the old one gone": {spec: v1alpha1.HostedControlPlaneSpec{IssuerURL: next}, want: []string{old}},
		"inherited":        {spec: v1alpha1.HostedControlPlaneSpec{AcceptedIssuerURLs: []string{old}}, restored: "a backup", want: []string{old}},
	} {
		g := NewWithT(t)
		rec := stored(g)
		rec.Issuer, rec.Restores.First = old, c.restored
		rec.FollowIssuer(&c.spec)
		g.Expect(rec.Issuers(&c.spec)).To(Equal(c.want), name)
	}
}
