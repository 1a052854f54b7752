package objstore

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"
)

// With the attempts of a request, connectTimeout bounds the wait for a dead store.
const connectTimeout = 6 * time.Second

func (a Access) transport() (*http.Transport, error) {
	roots, err := a.roots()
	if err != nil {
		return nil, err
	}
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: connectTimeout,
		// A Store has no Close, so its connections must go by themselves.
		IdleConnTimeout: 15 * time.Second,
		// An object is wanted byte for byte, whatever its Content-Encoding.
		DisableCompression: true,
	}, nil
}

// roots returns nil, which means the system's authorities, if there is no private one.
func (a Access) roots() (*x509.CertPool, error) {
	if a.caFile == "" && a.caPEM == "" {
		return nil, nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if a.caPEM != "" && !pool.AppendCertsFromPEM([]byte(a.caPEM)) {
		return nil, fmt.Errorf("the Secret's %s holds no certificate; give it in PEM form", caKey)
	}
	if a.caFile != "" {
		bundle, err := os.ReadFile(a.caFile)
		if err != nil {
			return nil, credentialsError{"AWS_CA_BUNDLE: " + err.Error()}
		}
		if !pool.AppendCertsFromPEM([]byte(trim(string(bundle)))) {
			return nil, fmt.Errorf("AWS_CA_BUNDLE: %s holds no certificate; give it in PEM form", a.caFile)
		}
	}
	return pool, nil
}

// explainNetwork rewords an error of HTTP, and drops the URL, whose query may be a secret.
func explainNetwork(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return fmt.Errorf("%w; give the store's CA as %s in the Secret, or in the file that AWS_CA_BUNDLE names", err, caKey)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		// Not wrapped, or a decoder would take it for the end of the object.
		return errors.New("the connection closed before the transfer was complete; try again")
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return fmt.Errorf("%w; check the address, and that the store is running", err)
	}
	return err
}
