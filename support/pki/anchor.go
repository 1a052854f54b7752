package pki

import (
	"bytes"
	"crypto/x509"
	"slices"

	certutil "k8s.io/client-go/util/cert"
)

// ParseAnchors returns the authorities among the certificates in data, or none if it is damaged.
// They have no key, so they can be trusted and must not be asked to sign.
func ParseAnchors(data []byte) (anchors []*Authority) {
	certs, _ := certutil.ParseCertsPEM(data)
	for _, cert := range certs {
		if cert.IsCA {
			anchors = append(anchors, &Authority{cert: cert, chain: []*x509.Certificate{cert}, notAfter: cert.NotAfter})
		}
	}
	return anchors
}

// CommonName is the authority's own.
func (a *Authority) CommonName() string { return a.cert.Subject.CommonName }

// Signed reports whether the authority signed the certificate in cert, or one of those that follow it.
func (a *Authority) Signed(cert []byte) bool {
	chain, _ := certutil.ParseCertsPEM(cert)
	return slices.ContainsFunc(chain, func(c *x509.Certificate) bool {
		return bytes.Equal(c.RawIssuer, a.cert.RawSubject) && c.CheckSignatureFrom(a.cert) == nil
	})
}
