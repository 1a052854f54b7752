package pki

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Authority signs certificates.
type Authority struct {
	cert *x509.Certificate
	key  crypto.Signer
	// chain is cert and then its issuers, as far as they are known. The first of them to end does so at notAfter.
	chain    []*x509.Certificate
	notAfter time.Time
	// voucher is this authority's name and key as signed by another, in PEM.
	voucher []byte
}

// NewAuthority returns the key pair of a new self-signed authority, valid for ten years.
func NewAuthority(commonName string, now time.Time) (KeyPair, error) {
	key, encoded, err := NewKey()
	if err != nil {
		return KeyPair{}, err
	}
	template := &x509.Certificate{
		// The serial number keeps a successor's name apart, as clients pick certificates by their issuer's name.
		Subject:               pkix.Name{CommonName: commonName, SerialNumber: rand.Text()[:10]},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(authorityLife),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return KeyPair{}, fmt.Errorf("sign %s: %w", commonName, err)
	}
	return KeyPair{Cert: encode(cert), Key: encoded}, nil
}

// ParseAuthority reads an authority, and checks that its key belongs to its certificate. That may
// be followed by its issuers'. The key is RSA, ECDSA or Ed25519, in PKCS #1, SEC 1 or PKCS #8.
func ParseAuthority(pair KeyPair) (*Authority, error) {
	parsed, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return nil, err
	}
	key, canSign := parsed.PrivateKey.(crypto.Signer)
	if !canSign || !parsed.Leaf.IsCA {
		return nil, errors.New("the certificate is not an authority's")
	}
	a := &Authority{cert: parsed.Leaf, key: key, notAfter: parsed.Leaf.NotAfter}
	for i, der := range parsed.Certificate {
		cert, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, fmt.Errorf("certificate %d of the chain: %w", i+1, err)
		}
		a.chain, a.notAfter = append(a.chain, cert), earlier(a.notAfter, cert.NotAfter)
	}
	return a, nil
}

// Anchor returns, as PEM, the one certificate to trust. Trusting its issuers would admit all else that they sign.
func (a *Authority) Anchor() []byte { return encode(a.cert.Raw) }

// ID identifies the authority's name and key, so it outlasts a renewal of its certificate.
func (a *Authority) ID() string { return digest(a.cert.RawSubject, a.cert.RawSubjectPublicKeyInfo) }

// NotBefore is when the authority begins.
func (a *Authority) NotBefore() time.Time { return a.cert.NotBefore }

// NotAfter is when the authority or one of its issuers ends.
func (a *Authority) NotAfter() time.Time { return a.notAfter }

// Expired reports whether the authority can no longer sign.
func (a *Authority) Expired(now time.Time) bool { return !now.Before(a.notAfter) }

// CanIssue says why a certificate for r would be refused by those who trust the authority, as when
// its names or usages are constrained.
func (a *Authority) CanIssue(r Request, now time.Time) error {
	pair, err := a.Issue(r, now)
	if err != nil {
		return err
	}
	trial, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AddCert(a.cert)
	for _, usage := range trial.Leaf.ExtKeyUsage {
		if _, err := trial.Leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{usage}}); err != nil {
			return err
		}
	}
	return nil
}

// VouchedBy returns a copy of a whose certificates are also accepted by those who trust only other.
func (a *Authority) VouchedBy(other *Authority, now time.Time) (*Authority, error) {
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		RawSubject:            a.cert.RawSubject,
		SubjectKeyId:          a.keyID(),
		NotBefore:             now.Add(-backdate),
		NotAfter:              earlier(a.notAfter, other.notAfter),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}, other.cert, a.key.Public(), other.key)
	if err != nil {
		return nil, fmt.Errorf("cross-sign %s: %w", a.cert.Subject.CommonName, err)
	}
	vouched := *a
	vouched.voucher = encode(der)
	return &vouched, nil
}

// Covers reports whether trust in a extends to what other signs: they have one key, or a is among other's issuers.
func (a *Authority) Covers(other *Authority) bool {
	return slices.ContainsFunc(other.chain, func(c *x509.Certificate) bool {
		return bytes.Equal(c.RawSubjectPublicKeyInfo, a.cert.RawSubjectPublicKeyInfo) ||
			bytes.Equal(c.RawIssuer, a.cert.RawSubject) && c.CheckSignatureFrom(a.cert) == nil
	})
}

// keyID is made up for an authority that has none, so that its certificates still tell it from a namesake.
func (a *Authority) keyID() []byte {
	if len(a.cert.SubjectKeyId) > 0 {
		return a.cert.SubjectKeyId
	}
	sum := sha256.Sum256(a.cert.RawSubjectPublicKeyInfo)
	return sum[:20]
}

func (a *Authority) intermediates() (certs []byte) {
	for _, c := range a.chain {
		if !bytes.Equal(c.RawIssuer, c.RawSubject) {
			certs = append(certs, encode(c.Raw)...)
		}
	}
	return certs
}

func digest(parts ...[]byte) string {
	sum := sha256.Sum256(slices.Concat(parts...))
	return fmt.Sprintf("%x", sum[:8])
}
