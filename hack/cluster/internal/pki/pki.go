// Package pki makes the credentials of the test cluster, under one throwaway authority.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
)

// Cert returns the path of the certificate of "ca", "apiserver", "admin" or a node.
func Cert(home layout.Home, name string) string { return home.State("pki", name+".crt") }

// Key returns the path of a certificate's key, or of the "tokens" signing key.
func Key(home layout.Home, name string) string { return home.State("pki", name+".key") }

type authority struct {
	cluster layout.Cluster
	cert    *x509.Certificate
	key     *ecdsa.PrivateKey
}

// Generate writes every key, certificate and kubeconfig.
func Generate(c layout.Cluster) error {
	if _, err := newKey(c.Home, "tokens"); err != nil {
		return err
	}
	ca, err := newAuthority(c)
	if err != nil {
		return err
	}
	if err := ca.issue("apiserver", &x509.Certificate{
		Subject:     pkix.Name{CommonName: "kube-apiserver"},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{"kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + c.Domain},
		IPAddresses: []net.IP{c.IP(layout.ControlNode).AsSlice(), c.Services().Addr().Next().AsSlice()},
	}); err != nil {
		return err
	}
	for _, n := range c.Nodes() {
		if err := ca.enrol(n.Name(), "system:node:"+n.Name(), "system:nodes"); err != nil {
			return err
		}
	}
	return ca.enrol("admin", "admin", "system:masters")
}

func newAuthority(c layout.Cluster) (authority, error) {
	key, err := newKey(c.Home, "ca")
	if err != nil {
		return authority{}, err
	}
	root, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "test-cluster", NotBefore: time.Now().Add(-time.Hour)}, key)
	if err != nil {
		return authority{}, err
	}
	return authority{cluster: c, cert: root, key: key}, writeCert(c.Home, "ca", root.Raw)
}

func (a authority) issue(name string, template *x509.Certificate) error {
	key, err := newKey(a.cluster.Home, name)
	if err != nil {
		return err
	}
	template.NotBefore, template.NotAfter = a.cert.NotBefore, a.cert.NotAfter
	template.KeyUsage = x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	if err != nil {
		return err
	}
	return writeCert(a.cluster.Home, name, der)
}

// enrol gives a user a client certificate and a kubeconfig.
func (a authority) enrol(name, user, group string) error {
	if err := a.issue(name, &x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: []string{group}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}); err != nil {
		return err
	}
	home := a.cluster.Home
	config := clientcmdapi.NewConfig()
	config.Clusters["test"] = &clientcmdapi.Cluster{Server: a.cluster.APIServer(), CertificateAuthority: Cert(home, "ca")}
	config.AuthInfos[name] = &clientcmdapi.AuthInfo{ClientCertificate: Cert(home, name), ClientKey: Key(home, name)}
	config.Contexts["test"] = &clientcmdapi.Context{Cluster: "test", AuthInfo: name}
	config.CurrentContext = "test"
	return clientcmd.WriteToFile(*config, home.Kubeconfig(name))
}

func newKey(home layout.Home, name string) (*ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	encoded, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return nil, err
	}
	return key, keyutil.WriteKey(Key(home, name), encoded)
}

func writeCert(home layout.Home, name string, der []byte) error {
	return cert.WriteCert(Cert(home, name), pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der}))
}
