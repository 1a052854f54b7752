package reconcile

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/apiserver/serverconfig"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
)

// secretPoll is how often a user's Secret is read, whose changes wake no pass.
const secretPoll = 30 * time.Second

// Keys are a plane's credentials, up to date with its record and the clock.
type Keys struct {
	*credentials.State
	Keyring encryption.Keyring
}

// SyncKeys is the part of Applier.Keys that every runtime shares. sync is one of package credentials' Sync functions.
func SyncKeys(ctx context.Context, stores serverconfig.Stores, p *plane.Plane, sync func() (*credentials.State, error)) (Keys, error) {
	state, err := sync()
	if err != nil {
		return Keys{}, err
	}
	keyring, err := serverconfig.Sync(ctx, stores, p, state.Set)
	return Keys{State: state, Keyring: keyring}, err
}

// Refusal is an error of Applier.Keys that only a person can cure.
type Refusal conditions.Problem

func (r Refusal) Error() string { return r.Message }

// admit sets p.plane and p.keys if the spec is to be acted on.
func (p *Pass) admit(ctx context.Context) (err error) {
	p.Facts.Certificates = conditions.Certificates{Now: p.Now, Annotations: p.HCP.Annotations, Last: p.HCP.Status.Certificates}
	if p.programs, err = p.runtime.Programs(ctx, p.Record, Cached); err != nil {
		return err
	}
	p.noteVersionRun()
	resolved, errs := p.Applier.Resolve()
	if len(errs) > 0 {
		p.Refuse(conditions.ReasonInvalidSpec, "%v", errs.ToAggregate())
		return nil
	}
	if p.Facts.PausedUntil != "" {
		return nil
	}
	if err := p.followRestore(ctx, resolved); err != nil {
		return err
	}
	p.Record.FollowVersion(resolved.Spec.Version)
	addresses, err := p.Applier.Addresses(ctx, resolved)
	if err != nil {
		return err
	}
	p.Record.Addresses = addresses
	p.Facts.Exposure.Names = strings.Join(resolved.ExposedNames(), ",")
	keys, err := p.Applier.Keys(ctx, resolved)
	if refusal := refusalIn(err); refusal != nil {
		p.Facts.Refused = refusal
		p.Again(Recheck)
		return nil
	}
	if err != nil {
		return err
	}
	p.plane, p.keys = resolved, keys
	p.noteKeys()
	return nil
}

func refusalIn(err error) *conditions.Problem {
	if unusable, is := errors.AsType[*serverconfig.UnusableError](err); is {
		return &conditions.Problem{Reason: conditions.ReasonInvalidSpec, Message: unusable.Error()}
	}
	if unusable, is := errors.AsType[*credentials.UnusableError](err); is {
		return &conditions.Problem{Reason: credentials.ReasonUnusable, Message: unusable.Error()}
	}
	if refusal, is := errors.AsType[Refusal](err); is {
		return new(conditions.Problem(refusal))
	}
	return nil
}

func (p *Pass) noteKeys() {
	p.Facts.Certificates.State = p.keys.State
	if !p.Record.KeysIssued {
		p.keys.AnswerAsNew(&p.Record.Trust, p.HCP.Annotations)
		p.Record.KeysIssued = true
	}
	if m := p.Record.Move; m != nil {
		m.KeysIssued = true
	}
	if p.keys.RenewAt.After(p.Now) {
		p.Again(p.keys.RenewAt.Sub(p.Now))
	} else if !p.keys.RenewAt.IsZero() {
		p.Again(p.Pace.Failing) // the runtime has put the renewal off
	}
	if len(p.plane.Spec.Certificates.Authorities) > 0 || serverconfig.ReadsSecrets(p.plane.Spec) {
		p.Again(secretPoll)
	}
}
