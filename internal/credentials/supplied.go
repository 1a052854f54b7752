package credentials

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/shardplane/shardplane/internal/plane"
)

// UnusableError says why a user's Secret cannot be one of the plane's authorities, or with no
// Authority, its signing key. Sync returns it only for one that has yet to be made. Any other stays as it is.
type UnusableError struct {
	Authority, Secret string
	Cause             error
}

func (e *UnusableError) Error() string {
	if e.Authority == "" {
		return fmt.Sprintf("spec.certificates.serviceAccountKey: Secret %s: %v", e.Secret, e.Cause)
	}
	return fmt.Sprintf("spec.certificates.authorities: Secret %s cannot be %s: %v", e.Secret, e.Authority, e.Cause)
}

// SuppliedAuthorities returns the user's Secrets that the spec names as authorities.
func SuppliedAuthorities(p *plane.Plane) []Item {
	var items []Item
	for _, a := range p.Spec.Certificates.Authorities {
		items = append(items, Item{Name: a.SecretName, Files: []string{tlsCert, tlsKey}})
	}
	return items
}

// firstSigningKey returns the user's key, or else a new one.
func (e *ensurer) firstSigningKey(ctx context.Context) (Files, error) {
	ref := e.plane.Spec.Certificates.ServiceAccountKey
	if ref == nil {
		return newSigningKey()
	}
	files, err := e.store.Foreign(ctx, Item{Name: ref.Name, Files: []string{ref.Key}})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref.Name, err)
	}
	if _, err := keyutil.ParsePrivateKeyPEM(files[ref.Key]); err != nil {
		return nil, &UnusableError{Secret: ref.Name, Cause: fmt.Errorf("it does not exist, or has no private key in %s; put the cluster's sa.key there", ref.Key)}
	}
	return Files{signingKeyFile: files[ref.Key]}, nil
}

// Reserved reports whether Shardplane may itself write an item of that name.
func Reserved(p *plane.Plane, name string) bool {
	items := AllItems(p)
	for _, item := range catalogOf(p).authorities {
		items = append(items, successorItem(item))
	}
	return slices.ContainsFunc(items, func(item Item) bool { return item.Name == name })
}

// loadSupplied sets supplied or unusable on each authority that the spec names.
func (e *ensurer) loadSupplied(ctx context.Context) error {
	for i, item := range SuppliedAuthorities(e.plane) {
		name := e.plane.Spec.Certificates.Authorities[i].Name
		at := slices.IndexFunc(e.authorities, func(a *authority) bool { return a.item.Name == name })
		if at < 0 && !e.plane.Record.Now().Fits(e.plane.DesiredSpec) {
			continue // its shard has yet to be made
		}
		if at < 0 {
			return &UnusableError{Authority: name, Secret: item.Name, Cause: errors.New("the plane has no such authority")}
		}
		files, err := e.store.Foreign(ctx, item)
		if err != nil {
			return fmt.Errorf("%s: %w", item.Name, err)
		}
		a := e.authorities[at]
		a.secret = item.Name
		if a.supplied, err = e.parseSupplied(a, files); err != nil {
			a.refuse(err)
		}
	}
	for _, a := range e.authorities {
		if other := e.overlap(a); other != "" {
			a.refuse(fmt.Errorf("it has the key of %s, or one of the two is issued by the other, so one would admit the other's clients; give each an authority of its own", other))
		}
		if a.unusable != nil && a.current == nil && (!e.plane.Record.KeysIssued || slices.Contains(e.catalog.unissued, a.item.Name)) {
			return a.unusable
		}
	}
	return nil
}

func (a *authority) refuse(cause error) {
	a.supplied, a.unusable = nil, &UnusableError{Authority: a.item.Name, Secret: a.secret, Cause: cause}
}

func (e *ensurer) parseSupplied(a *authority, files Files) (*keyed, error) {
	switch {
	case Reserved(e.plane, a.secret):
		return nil, errors.New("that name is one of Shardplane's own; choose another")
	case files == nil:
		return nil, errors.New("it does not exist; create it in the plane's namespace, with type kubernetes.io/tls")
	case len(files[tlsCert]) == 0 || len(files[tlsKey]) == 0:
		return nil, fmt.Errorf("it needs the keys %s and %s", tlsCert, tlsKey)
	}
	k, err := parseKeyed(Files{caCert: files[tlsCert], caKey: files[tlsKey], sourceFile: []byte(a.secret)})
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; %s must start with a CA certificate, and %s must be its key", err, tlsCert, tlsKey)
	case k.Expired(e.now):
		return nil, fmt.Errorf("it expired at %s; renew it", k.NotAfter().Format(time.RFC3339))
	case k.NotBefore().After(e.now):
		return nil, fmt.Errorf("it is not valid until %s", k.NotBefore().Format(time.RFC3339))
	case a.current != nil && bytes.Equal(a.current.files[caCert], files[tlsCert]):
		return k, nil // it was tried when it was new
	}
	for _, l := range e.catalog.leavesOf(a.item) {
		if err := k.CanIssue(l.request, e.now); err != nil {
			return nil, fmt.Errorf("it cannot sign %s: %w; use an authority without such limits", l.item.Name, err)
		}
	}
	return k, nil
}

// overlap names an authority whose trust would not be apart from the one supplied for a.
func (e *ensurer) overlap(a *authority) string {
	if a.supplied == nil || a.current != nil && bytes.Equal(a.current.files[caCert], a.supplied.files[caCert]) {
		return "" // the newcomer is the one to refuse
	}
	for _, other := range e.authorities {
		for _, k := range []*keyed{other.current, other.next, other.supplied} {
			if other != a && k != nil && (k.Covers(a.supplied.Authority) || a.supplied.Covers(k.Authority)) {
				return other.item.Name
			}
		}
	}
	return ""
}
