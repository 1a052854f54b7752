package etcdcluster

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"go.etcd.io/etcd/client/pkg/v3/tlsutil"
	"k8s.io/client-go/util/retry"
)

// ClientTLS builds a client's configuration from PEM.
func ClientTLS(ca, cert, key []byte) (*tls.Config, error) {
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("etcd client certificate: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return nil, errors.New("the etcd authority holds no PEM certificate")
	}
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, nil
}

// TLSFiles are the paths of a certificate, its key and the authorities that the other side needs.
type TLSFiles struct{ CA, Cert, Key string }

// ClientTLS builds a client's configuration from the files as they are now.
func (f TLSFiles) ClientTLS() (config *tls.Config, err error) {
	// A renewal between two reads gives a certificate with another's key.
	torn := func(err error) bool { return !errors.As(err, new(*fs.PathError)) }
	err = retry.OnError(retry.DefaultBackoff, torn, func() (err error) {
		ca, caErr := os.ReadFile(f.CA)
		cert, certErr := os.ReadFile(f.Cert)
		key, keyErr := os.ReadFile(f.Key)
		if err = errors.Join(caErr, certErr, keyErr); err == nil {
			config, err = ClientTLS(ca, cert, key)
		}
		return err
	})
	return config, err
}

// ServerTLS admits only clients of the files' CA. It reads the files at each handshake, because
// they are renewed in place.
func (f TLSFiles) ServerTLS(minVersion string, ciphers []string) (*tls.Config, error) {
	version, err := tlsutil.GetTLSVersion(minVersion)
	if err != nil {
		return nil, fmt.Errorf("--tls-min-version: %w", err)
	}
	suites, err := tlsutil.GetCipherSuites(ciphers)
	if err != nil {
		return nil, fmt.Errorf("--cipher-suites: %w", err)
	}
	current := func(*tls.ClientHelloInfo) (*tls.Config, error) {
		loaded, err := f.ClientTLS()
		if err != nil {
			return nil, err
		}
		return &tls.Config{
			Certificates: loaded.Certificates,
			ClientCAs:    loaded.RootCAs,
			ClientAuth:   tls.RequireAndVerifyClientCert,
			MinVersion:   version,
			CipherSuites: suites,
		}, nil
	}
	return &tls.Config{MinVersion: version, GetConfigForClient: current}, nil
}
