package volumecopy

import (
	"bytes"
	"crypto/tls"
	"errors"
)

// TLS returns the configuration of both ends. They share one key pair, and each accepts only a
// peer that holds it too, so neither names nor clocks matter.
func TLS(certPEM, keyPEM []byte) (*tls.Config, error) {
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		Certificates:       []tls.Certificate{pair},
		ClientAuth:         tls.RequireAnyClientCert,
		InsecureSkipVerify: true, // VerifyConnection is stricter
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !bytes.Equal(state.PeerCertificates[0].Raw, pair.Certificate[0]) {
				return errors.New("the peer does not hold this migration's key")
			}
			return nil
		},
	}, nil
}
