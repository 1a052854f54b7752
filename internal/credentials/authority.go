package credentials

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/pki"
	"github.com/shardplane/shardplane/support/shard"
)

// keyed is an authority's key material, as it is stored.
type keyed struct {
	*pki.Authority
	files Files
}

func parseKeyed(files Files) (*keyed, error) {
	if len(files) == 0 {
		return nil, errMissing
	}
	parsed, err := pki.ParseAuthority(pki.KeyPair{Cert: files[caCert], Key: files[caKey]})
	if err != nil {
		return nil, err
	}
	return &keyed{Authority: parsed, files: files}, nil
}

func (k *keyed) ours() bool { return len(k.files[sourceFile]) == 0 }

// authority is one role, such as signing for a shard's peers, and those who have or are to get it.
type authority struct {
	item Item
	// rotation is what the store follows. After a loss it is ahead of the record, and news says why.
	rotation record.Rotation
	news     string
	// servesScraper is true for those in the bundle that scrapers trust.
	servesScraper bool
	// current is nil only before it is first made, and next is nil outside a rotation.
	current, next *keyed
	// vouched is next as cross-signed by current, where that saves a restart.
	vouched *keyed
	// keyless is true when current is lost. It is then only a certificate, or next if none was found.
	keyless bool
	orphans []*pki.Authority

	// secret is the user's that the spec names. It yields either supplied or unusable.
	secret   string
	supplied *keyed
	unusable *UnusableError
}

// overlaps reports whether the old authority and the new are both trusted in a step.
func overlaps(step record.RotationStep) bool {
	return step == record.TrustBoth || step == record.Offer || step == record.Await || step == record.Reissue
}

// trusted returns those whose certificates are accepted.
func (a *authority) trusted() []*pki.Authority {
	all := traces{anchors: []*pki.Authority{a.current.Authority}}
	if overlaps(a.rotation.Step) {
		all.add(a.next.Authority)
		all.add(a.orphans...)
	}
	return all.anchors
}

// signer returns the one that signs for servers, or for clients.
func (a *authority) signer(server bool, now time.Time) *keyed {
	switch step := a.rotation.Step; {
	case a.keyless:
		return a.next
	case a.next == nil || step == record.Prepare || a.stranded(now):
		return a.current
	case a.vouched != nil:
		return a.vouched
	case step == record.Reissue || a.current.Expired(now):
		return a.next
	case step == record.TrustBoth || server:
		return a.current
	}
	return a.next
}

// outdated reports whether the spec wants another authority than the current one.
func (a *authority) outdated() bool {
	if a.secret == "" {
		return !a.current.ours()
	}
	return a.supplied != nil && a.supplied.ID() != a.current.ID()
}

// public authorities are trusted by the hosted cluster, whose clients need not be Go's.
func (a *authority) public() bool {
	return a.item.Name == rootCA.Name || a.item.Name == frontProxySigner.Name
}

// loadAuthorities reads and checks them all, and writes nothing.
func (e *ensurer) loadAuthorities(ctx context.Context) error {
	for _, item := range e.catalog.authorities {
		a := &authority{item: item, rotation: e.plane.Record.Trust.Rotation(item.Name)}
		a.servesScraper = slices.ContainsFunc(e.plane.Running(), func(s shard.Shard) bool { return plane.ServerSigner(s) == item.Name })
		if err := e.load(ctx, a); err != nil {
			return err
		}
		e.authorities = append(e.authorities, a)
	}
	if err := e.loadSupplied(ctx); err != nil {
		return err
	}
	for _, a := range e.authorities {
		if err := e.mend(ctx, a); err != nil {
			return err
		}
	}
	return nil
}

// load sets current and next to what they are in the record's step. It leaves nil those that are missing.
func (e *ensurer) load(ctx context.Context, a *authority) (err error) {
	switch r, successor := a.rotation, successorItem(a.item); r.Step {
	case "", record.Prepare, record.Tidy:
		if a.current, err = e.read(ctx, a.item); a.current != nil && r.To != "" && a.current.ID() != r.To {
			cause := fmt.Errorf("it holds authority %s, and the plane's record says %s", a.current.ID(), r.To)
			return &LostError{Item: a.item.Name, Cause: cause, Cure: cureDamaged}
		}
	case record.TrustBoth, record.Offer, record.Await, record.Reissue:
		if a.current, err = e.read(ctx, a.item); err != nil {
			return err
		}
		if a.current != nil && r.Lost && !includes(pki.ParseAnchors([]byte(r.Orphans)), a.current.ID()) {
			a.current = nil // it is not the one that was lost, and nothing trusts it
		}
		a.next, err = e.readIf(ctx, successor, r.To)
	case record.DropOld:
		// A crash may have left half of the copy that follow makes.
		if a.current, err = e.readIf(ctx, successor, r.To); a.current == nil && err == nil {
			a.current, err = e.readIf(ctx, a.item, r.To)
		}
	default:
		err = fmt.Errorf("the rotation of %s is at step %q, which this release does not know; use a newer release", a.item.Name, a.rotation.Step)
	}
	return err
}

// read returns a stored authority, or nil if it is missing.
func (e *ensurer) read(ctx context.Context, item Item) (*keyed, error) {
	files, err := e.store.Get(ctx, item)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", item.Name, err)
	}
	k, err := parseKeyed(files)
	if err != nil && !errors.Is(err, errMissing) {
		return nil, &LostError{Item: item.Name, Cause: err, Cure: cureDamaged}
	}
	return k, nil
}

// readIf is read, but takes an authority with another id for missing.
func (e *ensurer) readIf(ctx context.Context, item Item, id string) (*keyed, error) {
	k, err := e.read(ctx, item)
	if k != nil && k.ID() != id {
		k = nil
	}
	return k, err
}

// follow makes the store hold what the record's step calls for.
func (e *ensurer) follow(ctx context.Context, a *authority) (err error) {
	a.takeRenewal(e.now)
	if overlaps(a.rotation.Step) {
		if err := e.put(ctx, successorItem(a.item), a.next.files); err != nil {
			return err
		}
	}
	switch step := a.rotation.Step; {
	case a.keyless:
		return nil // its name stays free, so that it can be put back
	case a.current == nil:
		a.current, err = e.wanted(a)
	case step == record.Prepare:
		err = e.prepare(ctx, a)
	case a.next != nil && !a.public() && a.current.ours() && !a.current.Expired(e.now) && !a.next.Expired(e.now):
		// Certificates and bundles can then change in one restart. A user's authority may not be
		// allowed to sign another, so it is not asked to.
		a.vouched = &keyed{files: a.next.files}
		a.vouched.Authority, err = a.next.VouchedBy(a.current.Authority, e.now)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", a.item.Name, err)
	}
	if err := e.put(ctx, a.item, a.current.files); err != nil || a.rotation.Step != record.Tidy {
		return err
	}
	// Only now, because it may have been the last copy.
	if err := e.store.Delete(ctx, successorItem(a.item)); err != nil {
		return fmt.Errorf("%s: %w", a.item.Name, err)
	}
	return nil
}

// takeRenewal follows a user's new certificate for a key that is in use, which needs no rotation and waits for none.
func (a *authority) takeRenewal(now time.Time) {
	switch {
	case a.supplied == nil || a.current == nil:
	case a.supplied.ID() == a.current.ID() && !a.keyless:
		a.current = a.supplied
	case a.next != nil && a.supplied.ID() == a.next.ID() && !a.stranded(now): // once nobody accepts it, it starts afresh
		a.next = a.supplied
	}
}

// stranded reports whether the successor has expired, so that the rotation must not go on with it.
func (a *authority) stranded(now time.Time) bool { return a.next != nil && a.next.Expired(now) }

// prepare stores the successor, unless the spec has ceased to offer one. Nothing trusts it yet, so
// one from an earlier try may be replaced.
func (e *ensurer) prepare(ctx context.Context, a *authority) error {
	if a.secret != "" && !a.outdated() {
		return nil
	}
	return e.derive(ctx, successorItem(a.item), func(have Files) (_ Files, err error) {
		if a.next, err = parseKeyed(have); err != nil || a.secret != "" || !a.next.ours() {
			if a.next, err = e.wanted(a); err != nil {
				return nil, err
			}
		}
		return a.next.files, nil
	})
}

// commonName is that of an authority of ours, within X.509's limit.
func commonName(authority Item) string { return authority.Name[:min(len(authority.Name), 64)] }

// wanted returns the user's authority, or else a new one.
func (e *ensurer) wanted(a *authority) (*keyed, error) {
	if a.supplied != nil {
		return a.supplied, nil
	}
	pair, err := pki.NewAuthority(commonName(a.item), e.now)
	if err != nil {
		return nil, err
	}
	return parseKeyed(Files{caCert: pair.Cert, caKey: pair.Key, sourceFile: {}})
}
