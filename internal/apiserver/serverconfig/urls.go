package serverconfig

import (
	"cmp"

	apiserverv1beta1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// URLs lists those that a configuration has the apiserver call: the audit webhook's and the OIDC issuers'.
func URLs(c v1alpha1.APIServerConfiguration) (urls []string) {
	if c.Audit != nil && c.Audit.Webhook != nil {
		urls = append(urls, c.Audit.Webhook.URL)
	}
	for _, raw := range c.Authentication.JWT {
		if jwt, err := decodeStrictly[apiserverv1beta1.JWTAuthenticator](raw); err == nil { // Check reports the others
			urls = append(urls, cmp.Or(ptr.Deref(jwt.Issuer.DiscoveryURL, ""), jwt.Issuer.URL))
		}
	}
	return urls
}
