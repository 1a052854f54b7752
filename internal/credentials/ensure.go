package credentials

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/pki"
)

// Files are an item's contents, by file name.
type Files map[string][]byte

// Store keeps items.
type Store interface {
	// Get returns nil for an item that does not exist.
	Get(ctx context.Context, item Item) (Files, error)
	// Create fails when the item exists.
	Create(ctx context.Context, item Item, files Files) error
	Update(ctx context.Context, item Item, files Files) error
}

// LostError reports key material that once existed and is now missing or unreadable.
type LostError struct {
	Item  string
	Cause error
}

func (e *LostError) Error() string {
	return fmt.Sprintf("key material %s: %v; it is never replaced, because all that trusts it would be locked out, so restore it from a backup", e.Item, e.Cause)
}

func (e *LostError) Unwrap() error { return e.Cause }

// Set is the contents of every item, by name.
type Set map[string]Files

// Ensure brings the store up to date and returns what it holds. Kubeconfigs point at server.
//
// After the first success the caller sets the record's KeysIssued, and saves that before any key is used.
func Ensure(ctx context.Context, store Store, p *plane.Plane, server string, now time.Time) (Set, error) {
	e := ensurer{store: store, plane: p, server: server, now: now, set: Set{}, signers: map[string]*pki.Authority{}}
	c := catalogOf(p)
	if err := e.root(ctx, signingKey, newSigningKey, checkSigningKey); err != nil {
		return nil, err
	}
	for _, item := range c.authorities {
		if err := e.authority(ctx, item); err != nil {
			return nil, err
		}
	}
	for _, l := range c.leaves {
		if err := e.derive(ctx, l.item, func(have Files) (Files, error) { return e.leafFiles(l, have) }); err != nil {
			return nil, err
		}
	}
	for _, b := range c.bundles {
		if err := e.derive(ctx, b.item, func(Files) (Files, error) { return e.bundleFiles(b), nil }); err != nil {
			return nil, err
		}
	}
	return e.set, nil
}

type ensurer struct {
	store   Store
	plane   *plane.Plane
	server  string
	now     time.Time
	set     Set
	signers map[string]*pki.Authority
}

// root loads an item that nothing can be derived from again, and makes it only for a new plane.
func (e *ensurer) root(ctx context.Context, item Item, generate func() (Files, error), load func(Files) error) error {
	files, err := e.store.Get(ctx, item)
	switch {
	case err != nil:
	case files == nil && e.plane.Record.KeysIssued:
		return &LostError{Item: item.Name, Cause: errors.New("it is missing")}
	case files == nil:
		if files, err = generate(); err == nil {
			err = e.store.Create(ctx, item, files)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", item.Name, err)
	}
	if err := load(files); err != nil {
		return &LostError{Item: item.Name, Cause: err}
	}
	e.set[item.Name] = files
	return nil
}

func (e *ensurer) authority(ctx context.Context, item Item) error {
	generate := func() (Files, error) {
		pair, err := pki.NewAuthority(item.Name[:min(len(item.Name), 64)], e.now) // X.509's limit
		return Files{caCert: pair.Cert, caKey: pair.Key}, err
	}
	return e.root(ctx, item, generate, func(files Files) (err error) {
		e.signers[item.Name], err = pki.ParseAuthority(pki.KeyPair{Cert: files[caCert], Key: files[caKey]})
		return err
	})
}

// newSigningKey makes an RSA key, because many who verify tokens outside the cluster take only RS256.
func newSigningKey() (Files, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	data, err := keyutil.MarshalPrivateKeyToPEM(key)
	return Files{signingKeyFile: data}, err
}

func checkSigningKey(files Files) error {
	_, err := keyutil.ParsePrivateKeyPEM(files[signingKeyFile])
	return err
}

// derive stores what want makes of an item's present contents, unless that is what it holds.
func (e *ensurer) derive(ctx context.Context, item Item, want func(have Files) (Files, error)) error {
	have, err := e.store.Get(ctx, item)
	if err != nil {
		return fmt.Errorf("%s: %w", item.Name, err)
	}
	files, err := want(have)
	switch {
	case err != nil:
	case have == nil:
		err = e.store.Create(ctx, item, files)
	case !maps.EqualFunc(have, files, bytes.Equal):
		err = e.store.Update(ctx, item, files)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", item.Name, err)
	}
	e.set[item.Name] = files
	return nil
}

func (e *ensurer) leafFiles(l leaf, have Files) (files Files, err error) {
	certFile, keyFile, signer := l.item.Files[0], l.item.Files[1], e.signers[l.signer.Name]
	pair := pki.KeyPair{Cert: have[certFile], Key: have[keyFile]}
	if !signer.Satisfies(pair, l.request, e.now) {
		if pair, err = signer.Issue(l.request, e.now); err != nil {
			return nil, err
		}
	}
	files = Files{certFile: pair.Cert, keyFile: pair.Key}
	if slices.Contains(l.item.Files, KubeconfigFile) {
		files[KubeconfigFile], err = e.kubeconfig(pair)
	}
	return files, err
}

func (e *ensurer) bundleFiles(b bundle) Files {
	files := Files{}
	for i, name := range b.item.Files {
		var certs [][]byte
		for _, signer := range b.signers[i] {
			certs = append(certs, e.set[signer.Name][caCert])
		}
		slices.SortFunc(certs, bytes.Compare) // the order of shards in the spec must not matter
		files[name] = bytes.Join(certs, nil)
	}
	return files
}

func (e *ensurer) kubeconfig(user pki.KeyPair) ([]byte, error) {
	name := e.plane.Name
	return yaml.Marshal(clientcmdv1.Config{
		APIVersion: "v1",
		Kind:       "Config",
		Clusters: []clientcmdv1.NamedCluster{{Name: name, Cluster: clientcmdv1.Cluster{
			Server: e.server, CertificateAuthorityData: e.set[rootCA.Name][caCert],
		}}},
		AuthInfos: []clientcmdv1.NamedAuthInfo{{Name: name, AuthInfo: clientcmdv1.AuthInfo{
			ClientCertificateData: user.Cert, ClientKeyData: user.Key,
		}}},
		Contexts:       []clientcmdv1.NamedContext{{Name: name, Context: clientcmdv1.Context{Cluster: name, AuthInfo: name}}},
		CurrentContext: name,
	})
}
