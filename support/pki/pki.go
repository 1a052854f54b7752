// Package pki makes certificate authorities and the certificates that they sign.
//
// It stores nothing and reads no clock: callers keep the key material and pass the time.
package pki

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

const (
	authorityLife = 10 * 365 * 24 * time.Hour
	leafLife      = 365 * 24 * time.Hour
	// backdate lets a machine with a slow clock accept a new certificate.
	backdate = time.Hour
)

// KeyPair is a certificate and its private key, both as PEM.
type KeyPair struct{ Cert, Key []byte }

// Request describes a certificate. It must be for a server, a client or both.
type Request struct {
	CommonName    string
	Organizations []string
	// Hosts are the DNS names and IP addresses that a server answers to.
	Hosts  []string
	Server bool
	Client bool
	// Lifetime is a year when it is zero.
	Lifetime time.Duration
}

// Issue returns a new key and certificate, which never outlives the authority. The certificate is
// followed by those that lead from it to a root.
func (a *Authority) Issue(r Request, now time.Time) (KeyPair, error) {
	key, encoded, err := NewKey()
	if err != nil {
		return KeyPair{}, err
	}
	cert, err := a.Certify(key.Public(), r, now)
	if err != nil {
		return KeyPair{}, err
	}
	return KeyPair{Cert: cert, Key: encoded}, nil
}

// Certify is Issue for a key that someone else holds.
func (a *Authority) Certify(key crypto.PublicKey, r Request, now time.Time) ([]byte, error) {
	if a.Expired(now) {
		return nil, fmt.Errorf("authority %s expired on %s", a.cert.Subject.CommonName, a.notAfter.Format(time.DateOnly))
	}
	template := r.template()
	if len(template.ExtKeyUsage) == 0 {
		// X.509 reads the absence of any usage as leave for all of them.
		return nil, fmt.Errorf("certificate %s is for neither a server nor a client", r.CommonName)
	}
	template.NotBefore, template.NotAfter = now.Add(-backdate), earlier(now.Add(r.lifetime()), a.notAfter)
	template.AuthorityKeyId = a.keyID()
	cert, err := x509.CreateCertificate(rand.Reader, template, a.cert, key, a.key)
	if err != nil {
		return nil, fmt.Errorf("sign %s: %w", r.CommonName, err)
	}
	return slices.Concat(encode(cert), a.intermediates(), a.voucher), nil
}

// Satisfies reports whether pair can stay: this authority signed it for exactly this request,
// and it is not yet due for renewal.
func (a *Authority) Satisfies(pair KeyPair, r Request, now time.Time) bool {
	parsed, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return false
	}
	have, want := parsed.Leaf, r.template()
	return now.Before(a.RenewAt(have.NotAfter, r)) &&
		!have.NotAfter.After(earlier(now.Add(r.lifetime()+backdate), a.notAfter)) &&
		have.Subject.CommonName == want.Subject.CommonName &&
		slices.Equal(slices.Sorted(slices.Values(have.Subject.Organization)), want.Subject.Organization) &&
		slices.Equal(have.DNSNames, want.DNSNames) &&
		slices.EqualFunc(have.IPAddresses, want.IPAddresses, net.IP.Equal) &&
		slices.Equal(have.ExtKeyUsage, want.ExtKeyUsage) &&
		bytes.Equal(have.RawIssuer, a.cert.RawSubject) && bytes.Equal(have.AuthorityKeyId, a.keyID()) &&
		bytes.Contains(pair.Cert, a.intermediates()) &&
		have.CheckSignatureFrom(a.cert) == nil
}

// RenewAt returns when a certificate that ends at notAfter is due: with a third of the request's
// lifetime left, unless a new one would end no later.
func (a *Authority) RenewAt(notAfter time.Time, r Request) time.Time {
	if notAfter.Equal(a.notAfter) {
		return notAfter
	}
	return notAfter.Add(-r.lifetime() / 3)
}

// Leaf is what a certificate says of itself.
type Leaf struct {
	NotAfter time.Time
	// Issuer is equal for the certificates of one authority, and differs between authorities.
	Issuer string
}

// ParseLeaf reads the first certificate in cert.
func ParseLeaf(cert []byte) (Leaf, error) {
	certs, err := certutil.ParseCertsPEM(cert)
	if err != nil {
		return Leaf{}, err
	}
	return Leaf{NotAfter: certs[0].NotAfter, Issuer: digest(certs[0].RawIssuer, certs[0].AuthorityKeyId)}, nil
}

func (r Request) lifetime() time.Duration { return cmp.Or(r.Lifetime, leafLife) }

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func (r Request) template() *x509.Certificate {
	c := &x509.Certificate{
		Subject:               pkix.Name{CommonName: r.CommonName, Organization: slices.Sorted(slices.Values(r.Organizations))},
		KeyUsage:              x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
	}
	for _, host := range r.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			c.IPAddresses = append(c.IPAddresses, ip)
		} else {
			c.DNSNames = append(c.DNSNames, host)
		}
	}
	if r.Server {
		c.ExtKeyUsage = append(c.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	if r.Client {
		c.ExtKeyUsage = append(c.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	}
	return c
}

// NewKey returns a private key, and the same as PEM.
func NewKey() (crypto.Signer, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

func encode(cert []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
}
