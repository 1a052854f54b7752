package credentials

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/pki"
	"github.com/shardplane/shardplane/support/shard"
)

// LostError reports key material that once existed, is now missing or unreadable, and needs a person.
type LostError struct {
	Item  string
	Cause error
	// Cure says why it is not replaced, and what to do.
	Cure string
}

func (e *LostError) Error() string {
	return fmt.Sprintf("key material %s: %v; %s", e.Item, e.Cause, e.Cure)
}

func (e *LostError) Unwrap() error { return e.Cause }

var errMissing = errors.New("it is missing")

const (
	cureDamaged    = "it is not overwritten, so restore it from a backup, or delete it to have it reissued"
	cureSigningKey = "it is never replaced, because every service account token would be refused, so restore it from a backup"
	cureUntraced   = "no bundle or kubeconfig has its certificate either, and a new one would lock out every user, so restore one of them from a backup"
)

// mend makes up for the keys that load did not find. It writes nothing, and may put a.rotation ahead
// of the record, so it must come to the same result when it finds what that Sync has written.
func (e *ensurer) mend(ctx context.Context, a *authority) error {
	r := &a.rotation
	// A new plane has a rotation only if that came with a backup.
	if !e.plane.Record.KeysIssued && r.Step == "" || slices.Contains(e.catalog.unissued, a.item.Name) {
		return nil
	}
	if a.current != nil && r.Lost && overlaps(r.Step) {
		r.Lost, a.news = false, "its key is back, and the rotation goes on"
	}
	if a.current == nil || a.next == nil && overlaps(r.Step) {
		found, err := e.findTraces(ctx, a)
		if err != nil {
			return err
		}
		if err := e.replace(ctx, a, found); err != nil {
			return err
		}
	}
	if overlaps(r.Step) {
		a.orphans = pki.ParseAnchors([]byte(r.Orphans))
	}
	if a.keyless = a.current == nil; a.keyless {
		a.current = a.next
		if len(a.orphans) > 0 {
			a.current = &keyed{Authority: a.orphans[0]}
		}
	}
	return nil
}

// replace takes what is missing from a copy, or else has a rotation do without it.
func (e *ensurer) replace(ctx context.Context, a *authority, found *traces) error {
	stored, signer, err := e.readCopies(ctx, a)
	if err != nil {
		return err
	}
	r := &a.rotation
	if a.next == nil && overlaps(r.Step) {
		if a.next = first(func(k *keyed) bool { return k.ID() == r.To }, a.supplied, signer, a.current); a.next != nil {
			a.news = "its successor was missing, and is put back from a copy of the key"
		}
	}
	if a.current == nil {
		if a.current = a.copyOfCurrent(found, stored, signer); a.current != nil {
			r.Lost, a.news = false, "it was missing, and is put back from a copy of the key"
		}
	}
	if a.current != nil && (a.next != nil || !overlaps(r.Step)) || a.next != nil && r.Lost {
		return nil
	}

	restart := a.next == nil
	if restart {
		if a.unusable != nil {
			return &LostError{Item: a.item.Name, Cause: errMissing, Cure: a.unusable.Error()}
		}
		// One that is stored may be trusted already, if the record was not saved after the last Sync.
		if a.next = stored; stored == nil || a.secret != "" || !stored.ours() {
			if a.next, err = e.wanted(a); err != nil {
				return err
			}
		}
	}
	orphans := a.stillTrusted(found)
	if a.current == nil && orphans == "" && a.item.Name == rootCA.Name && (restart || r.Step != record.Reissue) {
		return &LostError{Item: a.item.Name, Cause: errMissing, Cure: cureUntraced}
	}
	r.Lost, r.Orphans = a.current == nil, orphans
	switch {
	case !restart:
		a.news = "it was lost, and its rotation goes on without the key"
		return nil
	case !r.Lost:
		a.news = "its successor was lost, so the rotation begins again with another"
	case orphans == "":
		a.news = "it was lost with every copy of its certificate, so a new one takes its place, and connections fail until all that use it have restarted"
	default:
		a.news = "it was lost, so a rotation begins; its certificate stays trusted until that ends"
	}
	r.Step, r.Since, r.To, r.Confirmation, r.CutOff = record.TrustBoth, e.stamp(), a.next.ID(), "", time.Time{}
	return nil
}

// readCopies returns what is stored as a's successor and as the cluster's signer, where that is readable.
func (e *ensurer) readCopies(ctx context.Context, a *authority) (successor, signer *keyed, err error) {
	files, err := e.store.Get(ctx, successorItem(a.item))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", successorItem(a.item).Name, err)
	}
	successor, _ = parseKeyed(files)
	if a.item.Name != rootCA.Name {
		return successor, nil, nil
	}
	if files, err = e.store.Get(ctx, clusterSigner); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", clusterSigner.Name, err)
	}
	signer, _ = parseKeyed(Files{caCert: files[caCert], caKey: files[caKey], sourceFile: []byte(a.secret)})
	return successor, signer, nil
}

// copyOfCurrent returns the missing authority, if the user's Secret or another item has its key.
func (a *authority) copyOfCurrent(found *traces, successor, signer *keyed) *keyed {
	switch r := a.rotation; {
	case overlaps(r.Step):
		return first(func(k *keyed) bool {
			return k.ID() != r.To && (successor == nil || k.ID() != successor.ID()) &&
				(includes(found.anchors, k.ID()) || slices.ContainsFunc(found.leaves, k.Signed))
		}, a.supplied, signer)
	case r.To != "":
		return first(func(k *keyed) bool { return k.ID() == r.To }, a.supplied, successor, signer)
	}
	return first(found.allOf, a.supplied, signer)
}

func first(fits func(*keyed) bool, candidates ...*keyed) *keyed {
	for _, k := range candidates {
		if k != nil && fits(k) {
			return k
		}
	}
	return nil
}

// stillTrusted returns, as PEM, the authorities without a key whose certificates may be in use.
func (a *authority) stillTrusted(found *traces) (orphans string) {
	r := a.rotation
	for _, anchor := range found.anchors {
		id := anchor.ID()
		dropped := !overlaps(r.Step) && r.To != "" && id != r.To
		if !dropped && id != a.next.ID() && (a.current == nil || id != a.current.ID()) {
			orphans += string(anchor.Anchor())
		}
	}
	return orphans
}

// spares reports whether a leaf must stay though it may be due, because only the successor could sign
// another, and not everyone trusts that yet.
func (a *authority) spares(l leaf, pair pki.KeyPair, now time.Time) bool {
	step := a.rotation.Step
	if !a.keyless && (len(a.orphans) == 0 || !a.current.Expired(now)) || step == record.Reissue || step != record.TrustBoth && !l.judgedOutside() {
		return false
	}
	parsed, err := tls.X509KeyPair(pair.Cert, pair.Key)
	return err == nil && now.Before(parsed.Leaf.NotAfter) && a.orphanSigned(pair.Cert, now)
}

func (a *authority) orphanSigned(cert []byte, now time.Time) bool {
	return slices.ContainsFunc(a.orphans, func(o *pki.Authority) bool { return !o.Expired(now) && o.Signed(cert) })
}

// noteCutOff records that members which run refuse a leaf that their orderly restart depends on.
func (e *ensurer) noteCutOff(a *authority, l leaf, cert []byte) {
	needed := l.item.Name == etcdRootTLS.Name || l.request.Server && l.request.Client // a peer's
	if r := &a.rotation; needed && a.keyless && r.Step == record.TrustBoth && r.CutOff.IsZero() && !a.orphanSigned(cert, e.now) {
		r.CutOff = e.now.UTC()
		a.news = "it was lost, and running members refuse the new " + l.item.Name + ", so they restart together and their shard is away meanwhile"
	}
}

// CutOff returns the time before which a member of s must have started to refuse its peers or our
// tools, or zero. Such members cannot restart one at a time.
func CutOff(trust record.Trust, s shard.Shard) time.Time {
	peers, tools := trust.Rotation(itemsOf(s).peerSigner.Name).CutOff, trust.Rotation(etcdSigner.Name).CutOff
	if peers.After(tools) {
		return peers
	}
	return tools
}
