package credentials

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/runbook"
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
	// Delete succeeds for an item that does not exist.
	Delete(ctx context.Context, item Item) error
	// Foreign is Get for an item that the user made, and that is never written.
	Foreign(ctx context.Context, item Item) (Files, error)
}

// Set is the contents of every item, by name.
type Set map[string]Files

// AtStart returns the part of an item whose change calls for a restart of those that use it.
//
// A renewed certificate is reloaded in its own time. One from another authority takes a restart all
// the same, because that is the proof on which a rotation goes on.
func (s Set) AtStart(item Item) Files {
	have, files := s[item.Name], Files{}
	switch {
	case !item.Reloaded:
		return have
	case item.Public:
		for _, name := range item.Files[1:] {
			files[name] = have[name]
		}
		return files
	}
	if leaf, err := pki.ParseLeaf(have[item.Files[0]]); err == nil {
		files["issuer"] = []byte(leaf.Issuer)
	}
	for _, name := range item.Files[2:] {
		files[name] = have[name]
	}
	return files
}

// ClusterTrust returns the authorities, in PEM, that the hosted cluster trusts its API by.
func (s Set) ClusterTrust() []byte { return s[kubeTrust.Name][caCert] }

// State is what a store holds, as of one version of the record.
type State struct {
	Set Set
	// RenewAt is when the next certificate is due. It is zero if none can be renewed.
	RenewAt time.Time

	target      runbook.Target
	now         time.Time
	authorities []*authority
	earliest    *v1alpha1.LeafStatus
}

// Ensure is Sync for a caller that takes no part in rotations.
func Ensure(ctx context.Context, store Store, p *plane.Plane, server string, now time.Time) (Set, error) {
	state, err := Sync(ctx, store, p, server, now)
	if err != nil {
		return nil, err
	}
	return state.Set, nil
}

// Sync brings the store up to date with the spec, the clock and the record's rotations, which must
// have been saved. Controllers dial server. It takes what is Missing for lost, and may begin the
// rotation that replaces it, which Advance then records.
//
// After the first success the caller sets the record's KeysIssued, and saves that before any key is used.
func Sync(ctx context.Context, store Store, p *plane.Plane, server string, now time.Time) (*State, error) {
	return newEnsurer(store, p, server, now).sync(ctx)
}

// postponement is a small part of the 20 minutes that the shortest certificate has left when it is due.
const postponement = 5 * time.Minute

// SyncPostponing is Sync for a moment at which a program starts: it would end if it read a certificate
// before its renewal and the key after. One that has only just fallen due is left for later.
func SyncPostponing(ctx context.Context, store Store, p *plane.Plane, server string, now time.Time) (*State, error) {
	e := newEnsurer(store, p, server, now)
	e.postponing = true
	return e.sync(ctx)
}

func newEnsurer(store Store, p *plane.Plane, server string, now time.Time) *ensurer {
	return &ensurer{State: &State{Set: Set{}, target: p.Target, now: now}, store: store, plane: p, server: server, catalog: catalogOf(p)}
}

func (e *ensurer) sync(ctx context.Context) (*State, error) {
	if err := e.loadAuthorities(ctx); err != nil {
		return nil, err
	}
	if err := e.syncSigningKey(ctx); err != nil {
		return nil, err
	}
	for _, a := range e.authorities {
		if err := e.follow(ctx, a); err != nil {
			return nil, err
		}
	}
	for _, b := range e.catalog.bundles {
		if err := e.put(ctx, b.item, e.bundleFiles(b)); err != nil {
			return nil, err
		}
	}
	for _, l := range e.catalog.leaves {
		if err := e.derive(ctx, l.item, func(have Files) (Files, error) { return e.leafFiles(l, have) }); err != nil {
			return nil, err
		}
	}
	signer := e.authority(rootCA).signer(false, e.now)
	if err := e.put(ctx, clusterSigner, Files{caCert: signer.Anchor(), caKey: signer.files[caKey]}); err != nil {
		return nil, err
	}
	return e.State, nil
}

type ensurer struct {
	*State
	store      Store
	plane      *plane.Plane
	server     string
	catalog    catalog
	postponing bool
}

// stamp is the present as the record keeps it.
func (s *State) stamp() time.Time { return s.now.UTC().Truncate(time.Second) }

func (s *State) authority(item Item) *authority {
	return s.authorities[slices.IndexFunc(s.authorities, func(a *authority) bool { return a.item.Name == item.Name })]
}

func (e *ensurer) syncSigningKey(ctx context.Context) error {
	return e.derive(ctx, signingKey, func(have Files) (Files, error) {
		if len(have) == 0 && !e.plane.Record.KeysIssued {
			return e.firstSigningKey(ctx)
		}
		if len(have) == 0 {
			return nil, &LostError{Item: signingKey.Name, Cause: errMissing, Cure: cureSigningKey}
		}
		if _, err := keyutil.ParsePrivateKeyPEM(have[signingKeyFile]); err != nil {
			return nil, &LostError{Item: signingKey.Name, Cause: err, Cure: cureSigningKey}
		}
		return have, nil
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

// Put stores an item's files, unless that is what it holds.
func Put(ctx context.Context, store Store, item Item, files Files) error {
	return (&ensurer{State: &State{Set: Set{}}, store: store}).put(ctx, item, files)
}

func (e *ensurer) put(ctx context.Context, item Item, files Files) error {
	return e.derive(ctx, item, func(Files) (Files, error) { return files, nil })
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
		return err
	case have == nil:
		err = e.store.Create(ctx, item, files)
	case !maps.EqualFunc(have, files, bytes.Equal):
		err = e.store.Update(ctx, item, files)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", item.Name, err)
	}
	e.Set[item.Name] = files
	return nil
}

func (e *ensurer) leafFiles(l leaf, have Files) (Files, error) {
	certFile, keyFile := l.item.Files[0], l.item.Files[1]
	pair, err := e.renew(l, pki.KeyPair{Cert: have[certFile], Key: have[keyFile]})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.item.Name, err)
	}
	files, trust := Files{certFile: pair.Cert, keyFile: pair.Key}, e.trust(l.signer)
	switch {
	case slices.Contains(l.item.Files, caCert):
		files[caCert] = trust
		files[KubeconfigFile], err = Kubeconfig(e.plane.Name, clientcmdv1.Cluster{Server: e.server, CertificateAuthority: caCert},
			clientcmdv1.AuthInfo{ClientCertificate: certFile, ClientKey: keyFile})
	case slices.Contains(l.item.Files, KubeconfigFile):
		files[KubeconfigFile], err = WholeKubeconfig(e.plane.Name, e.usersServer(), trust, pair)
	}
	return files, err
}

// renew returns pair or its replacement, and notes when that is due.
func (e *ensurer) renew(l leaf, pair pki.KeyPair) (pki.KeyPair, error) {
	a := e.authority(l.signer)
	signer, spared := a.signer(l.judgedOutside(), e.now), a.spares(l, pair, e.now)
	_, err := pki.ParseLeaf(pair.Cert)
	// Under an expired authority what exists stays, so that the caller gets as far as a rotation.
	renewable := !spared && !signer.Expired(e.now)
	stays := signer.Satisfies(pair, l.request, e.now) && (e.postponing || !failpoint.RenewAlways())
	postponed := !stays && e.postponing && signer.Satisfies(pair, l.request, e.now.Add(-postponement))
	if err != nil || renewable && !stays && !postponed {
		if pair, err = signer.Issue(l.request, e.now); err != nil {
			return pair, err
		}
	}
	issued, err := pki.ParseLeaf(pair.Cert)
	due := signer.RenewAt(issued.NotAfter, l.request)
	if spared {
		due = issued.NotAfter
	}
	e.noteCutOff(a, l, pair.Cert)
	if e.earliest == nil || issued.NotAfter.Before(e.earliest.ExpirationTime.Time) {
		e.earliest = &v1alpha1.LeafStatus{Name: l.item.Name, RenewalTime: metav1.NewTime(due).Rfc3339Copy(), ExpirationTime: metav1.NewTime(issued.NotAfter)}
	}
	if due.After(e.now) && (e.RenewAt.IsZero() || due.Before(e.RenewAt)) {
		e.RenewAt = due
	}
	return pair, err
}

func (e *ensurer) bundleFiles(b bundle) Files {
	files := Files{}
	for i, name := range b.item.Files {
		files[name] = e.trust(b.signers[i]...)
	}
	return files
}

func (s *State) trust(signers ...Item) []byte {
	var certs [][]byte
	for _, signer := range signers {
		for _, trusted := range s.authority(signer).trusted() {
			certs = append(certs, trusted.Anchor())
		}
	}
	slices.SortFunc(certs, bytes.Compare) // the order of shards in the spec must not matter
	return bytes.Join(certs, nil)
}

// usersServer is the endpoint, once there is one. A local plane's users are on its machine.
func (e *ensurer) usersServer() string {
	if e.plane.Local || e.plane.Spec.Exposure == nil {
		return e.server
	}
	return cmp.Or(e.plane.Endpoint(), e.server)
}

// Kubeconfig returns one with a single context.
func Kubeconfig(name string, cluster clientcmdv1.Cluster, user clientcmdv1.AuthInfo) ([]byte, error) {
	return yaml.Marshal(clientcmdv1.Config{
		APIVersion:     "v1",
		Kind:           "Config",
		Clusters:       []clientcmdv1.NamedCluster{{Name: name, Cluster: cluster}},
		AuthInfos:      []clientcmdv1.NamedAuthInfo{{Name: name, AuthInfo: user}},
		Contexts:       []clientcmdv1.NamedContext{{Name: name, Context: clientcmdv1.Context{Cluster: name, AuthInfo: name}}},
		CurrentContext: name,
	})
}
