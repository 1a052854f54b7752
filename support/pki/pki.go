// Package pki makes certificate authorities and the certificates that they sign.
//
// It stores nothing and reads no clock: callers keep the key material and pass the time.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"
)

const (
	authorityLife = 10 * 365 * 24 * time.Hour
	leafLife      = 365 * 24 * time.Hour
	// backdate lets a machine with a slow clock accept a new certificate.
	backdate = time.Hour
)

// KeyPair is a certificate and its private key, both as PEM.
type KeyPair struct{ Cert, Key []byte }

// Authority signs certificates.
type Authority struct {
	cert *x509.Certificate
	key  crypto.Signer
}

// Request describes a certificate. It must be for a server, a client or both.
type Request struct {
	CommonName    string
	Organizations []string
	// Hosts are the DNS names and IP addresses that a server answers to.
	Hosts  []string
	Server bool
	Client bool
}

// NewAuthority returns the key pair of a new self-signed authority, valid for ten years.
func NewAuthority(commonName string, now time.Time) (KeyPair, error) {
	return sign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: commonName},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(authorityLife),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}, nil)
}

// ParseAuthority reads an authority, and checks that its key belongs to its certificate.
func ParseAuthority(pair KeyPair) (*Authority, error) {
	parsed, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return nil, err
	}
	key, canSign := parsed.PrivateKey.(crypto.Signer)
	if !canSign || !parsed.Leaf.IsCA {
		return nil, errors.New("the certificate is not an authority's")
	}
	return &Authority{cert: parsed.Leaf, key: key}, nil
}

// Issue returns a new key and certificate, valid for a year or until the authority expires.
func (a *Authority) Issue(r Request, now time.Time) (KeyPair, error) {
	if !now.Before(a.cert.NotAfter) {
		return KeyPair{}, fmt.Errorf("authority %s expired on %s", a.cert.Subject.CommonName, a.cert.NotAfter.Format(time.DateOnly))
	}
	template := r.template()
	template.NotBefore, template.NotAfter = now.Add(-backdate), now.Add(leafLife)
	if template.NotAfter.After(a.cert.NotAfter) {
		template.NotAfter = a.cert.NotAfter
	}
	return sign(template, a)
}

// Satisfies reports whether pair can stay: this authority signed it for exactly this request,
// and it has a third of its life left or cannot be given a longer one.
func (a *Authority) Satisfies(pair KeyPair, r Request, now time.Time) bool {
	parsed, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return false
	}
	have, want := parsed.Leaf, r.template()
	renewAt := have.NotAfter.Add(-have.NotAfter.Sub(have.NotBefore) / 3)
	if have.NotAfter.Equal(a.cert.NotAfter) {
		renewAt = have.NotAfter
	}
	return now.Before(renewAt) &&
		have.Subject.CommonName == want.Subject.CommonName &&
		slices.Equal(slices.Sorted(slices.Values(have.Subject.Organization)), want.Subject.Organization) &&
		slices.Equal(have.DNSNames, want.DNSNames) &&
		slices.EqualFunc(have.IPAddresses, want.IPAddresses, net.IP.Equal) &&
		slices.Equal(have.ExtKeyUsage, want.ExtKeyUsage) &&
		have.CheckSignatureFrom(a.cert) == nil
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

// sign makes a key for template and has parent sign it, or itself when parent is nil.
func sign(template *x509.Certificate, parent *Authority) (KeyPair, error) {
	if !template.IsCA && len(template.ExtKeyUsage) == 0 {
		// X.509 reads the absence of any usage as leave for all of them.
		return KeyPair{}, fmt.Errorf("certificate %s is for neither a server nor a client", template.Subject.CommonName)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, err
	}
	if parent == nil {
		parent = &Authority{cert: template, key: key}
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, parent.cert, key.Public(), parent.key)
	if err != nil {
		return KeyPair{}, fmt.Errorf("sign %s: %w", template.Subject.CommonName, err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return KeyPair{}, err
	}
	return KeyPair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}, nil
}
