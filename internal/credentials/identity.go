package credentials

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation/field"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"k8s.io/client-go/util/keyutil"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/pki"
)

// CheckIdentity refuses those that have rights which nobody has chosen to give them.
func CheckIdentity(id v1alpha1.Identity, user, groups *field.Path) (errs field.ErrorList) {
	check := func(path *field.Path, name string) {
		switch {
		case strings.HasPrefix(name, "system:") || name == KubeletClientName:
			errs = append(errs, field.Invalid(path, name, "it is one of Kubernetes' own, which has rights from the start; choose another name, and bind a role to that"))
		case strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }):
			errs = append(errs, field.Invalid(path, name, "it has a character that cannot be printed; remove that"))
		}
	}
	check(user, id.User)
	for _, group := range id.Groups {
		check(groups, group)
	}
	return errs
}

// ClientSigner issues client certificates of the hosted cluster. It follows a rotation of root-ca.
type ClientSigner struct {
	// KeyPair is the authority that signs at present.
	pki.KeyPair
	// Trust has all that the API is trusted by, in PEM.
	Trust []byte
}

// ErrNoKeys means that a plane's keys have yet to be made.
var ErrNoKeys = errors.New("the plane has no keys yet")

// ReadClientSigner reads it from a plane's items.
func ReadClientSigner(ctx context.Context, from Getter) (ClientSigner, error) {
	signer, signerErr := from.Get(ctx, clusterSigner)
	trust, trustErr := from.Get(ctx, kubeTrust)
	if err := errors.Join(signerErr, trustErr); err != nil {
		return ClientSigner{}, err
	}
	if len(signer[caKey]) == 0 || len(trust[caCert]) == 0 {
		return ClientSigner{}, ErrNoKeys
	}
	return ClientSigner{pki.KeyPair{Cert: signer[caCert], Key: signer[caKey]}, trust[caCert]}, nil
}

// Bundle is Trust with the authority that signs at its head, where a reader of one certificate looks.
func (s ClientSigner) Bundle() []byte {
	return slices.Concat(s.Cert, bytes.Replace(s.Trust, s.Cert, nil, 1))
}

// Answer returns the status of a request that it grants, but for the server.
func (s ClientSigner) Answer(request v1alpha1.KubeconfigRequestSpec, now time.Time) (status v1alpha1.KubeconfigRequestStatus, _ error) {
	if errs := CheckIdentity(request.Identity, field.NewPath("spec", "user"), field.NewPath("spec", "groups")); len(errs) > 0 {
		return status, errs.ToAggregate()
	}
	key, err := parsePublicKey(request.PublicKey)
	if err != nil {
		return status, fmt.Errorf("spec.publicKey: %w", err)
	}
	authority, err := pki.ParseAuthority(s.KeyPair)
	if err != nil {
		return status, fmt.Errorf("%s: %w", clusterSigner.Name, err)
	}
	cert, err := authority.Certify(key, lasting(request.Identity, time.Duration(request.ExpirationSeconds)*time.Second), now)
	if err != nil {
		return status, err
	}
	leaf, err := pki.ParseLeaf(cert)
	status.Phase, status.Certificate, status.CertificateAuthority = v1alpha1.RequestSucceeded, string(cert), string(s.Trust)
	status.ExpirationTime.Time = leaf.NotAfter
	return status, err
}

func parsePublicKey(text string) (crypto.PublicKey, error) {
	if strings.Contains(text, "PRIVATE KEY") {
		return nil, errors.New("it is a private key, which all who can read the request now have; make another, and send only its public half")
	}
	if keys, err := keyutil.ParsePublicKeysPEM([]byte(text)); err == nil && len(keys) == 1 {
		switch key := keys[0].(type) {
		case *ecdsa.PublicKey:
			return key, nil
		case *rsa.PublicKey:
			if key.N.BitLen() >= 2048 {
				return key, nil
			}
		}
	}
	return nil, errors.New("it is not one ECDSA key, or RSA key of at least 2048 bits, in PEM; write it with `openssl pkey -pubout`")
}

// Login describes a kubeconfig that is kept valid.
type Login struct {
	v1alpha1.Identity
	// Name is that of its context, and Lifetime that of each certificate.
	Name, Server string
	Lifetime     time.Duration
}

// Renew returns the files of a Secret with the kubeconfig. They equal have for as long as those will do.
func (s ClientSigner) Renew(have Files, l Login, now time.Time) (Files, error) {
	authority, err := pki.ParseAuthority(s.KeyPair)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", clusterSigner.Name, err)
	}
	pair, request := pki.KeyPair{Cert: have[tlsCert], Key: have[tlsKey]}, lasting(l.Identity, l.Lifetime)
	if !authority.Satisfies(pair, request, now) {
		if pair, err = authority.Issue(request, now); err != nil {
			return nil, err
		}
	}
	kubeconfig, err := WholeKubeconfig(l.Name, l.Server, s.Trust, pair)
	return Files{tlsCert: pair.Cert, tlsKey: pair.Key, caCert: s.Trust, KubeconfigFile: kubeconfig}, err
}

func lasting(id v1alpha1.Identity, lifetime time.Duration) pki.Request {
	request := client(id.User, id.Groups...)
	request.Lifetime = lifetime
	return request
}

// WholeKubeconfig returns one that needs no other file.
func WholeKubeconfig(name, server string, trust []byte, pair pki.KeyPair) ([]byte, error) {
	return Kubeconfig(name, clientcmdv1.Cluster{Server: server, CertificateAuthorityData: trust},
		clientcmdv1.AuthInfo{ClientCertificateData: pair.Cert, ClientKeyData: pair.Key})
}

// SuperAdminKubeconfig returns the one that bypasses RBAC.
func SuperAdminKubeconfig(ctx context.Context, from Getter) ([]byte, error) {
	// An earlier release stored it in Admin, where it stays for as long as the plane is paused or stopped.
	for _, item := range []Item{SuperAdmin, Admin} {
		if files, err := from.Get(ctx, item); err != nil || files != nil {
			return files[KubeconfigFile], err
		}
	}
	return nil, ErrNoKeys
}
