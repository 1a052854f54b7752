package request

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/support/pki"
)

// KubeconfigFor returns one for an identity, and when it expires. Its private key never leaves this process.
func (p Plane) KubeconfigFor(ctx context.Context, id v1alpha1.Identity, ttl time.Duration) ([]byte, time.Time, error) {
	key, private, err := pki.NewKey()
	if err != nil {
		return nil, time.Time{}, err
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return nil, time.Time{}, err
	}
	id.Groups = slices.Compact(slices.Sorted(slices.Values(id.Groups)))
	answer, err := p.Certify(ctx, v1alpha1.KubeconfigRequestSpec{
		Identity:          id,
		ExpirationSeconds: int32(ttl / time.Second),
		PublicKey:         string(pem.EncodeToMemory(&pem.Block{Type: keyutil.PublicKeyBlockType, Bytes: public})),
	})
	if err != nil {
		return nil, time.Time{}, err
	}
	pair := pki.KeyPair{Cert: []byte(answer.Certificate), Key: private}
	kubeconfig, err := credentials.WholeKubeconfig(id.User+"@"+p.Name(), answer.Server, []byte(answer.CertificateAuthority), pair)
	return kubeconfig, answer.ExpirationTime.Time, err
}
