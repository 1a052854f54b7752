package local

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/serverconfig"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/credentials/rotate"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane"
)

var _ rotate.Plane = (*Plane)(nil)

// Certificates describes the authorities of a plane that runs.
func (p *Plane) Certificates(context.Context) (v1alpha1.CertificatesStatus, error) {
	report, err := p.rotationReport()
	return report.Certificates, err
}

// Encryption describes the key of a running plane's Secrets.
func (p *Plane) Encryption(context.Context) (v1alpha1.EncryptionStatus, error) {
	report, err := p.rotationReport()
	if err == nil && report.Quiesced {
		err = errors.New("no rotation can go on: the plane is quiesced")
	}
	return report.Encryption, err
}

func (p *Plane) rotationReport() (layout.Report, error) {
	report, err := p.report()
	if err == nil {
		_, err = pendingIn(report) // a rotation waits for every process
	}
	if _, refused := errors.AsType[refusedError](err); refused {
		err = nil
	}
	return report, err
}

// Annotate hands requests to the supervisor, or to the next one if this one ends first.
func (p *Plane) Annotate(ctx context.Context, annotations map[string]string) error {
	return p.layout.Dir.Annotate(ctx, annotations)
}

// rotating returns the authorities whose rotation goes on without a person.
func rotating(report layout.Report) []v1alpha1.AuthorityStatus {
	if slices.ContainsFunc(report.Shards, func(s layout.ShardReport) bool { return len(s.Held) > 0 }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(report.Certificates.Authorities), func(a v1alpha1.AuthorityStatus) bool {
		return a.Rotation == nil || a.Rotation.Confirmation != ""
	})
}

// certificateNotes lists what a person must still do about the plane's authorities.
func certificateNotes(report layout.Report) (notes []string) {
	for _, a := range report.Certificates.Authorities {
		if a.Rotation != nil {
			notes = append(notes, "the rotation of "+rotate.Describe([]v1alpha1.AuthorityStatus{a}))
		}
	}
	return append(notes, report.Troubles...)
}

// checkAuthorities refuses a spec that newly names a Secret which cannot be its authority. One that
// goes bad later leaves the plane with the authority that it has.
func checkAuthorities(ctx context.Context, dir layout.Dir, p *plane.Plane, former *v1alpha1.HostedControlPlane) error {
	named := p.Spec.Certificates.Authorities
	if len(named) == 0 && p.Spec.Certificates.ServiceAccountKey == nil || former != nil && slices.Equal(named, former.Spec.Certificates.Authorities) {
		return nil
	}
	state, err := credentials.Sync(ctx, dryRun{dir.Keys()}, p, "", time.Now())
	if unusable, is := errors.AsType[*credentials.UnusableError](err); is {
		return refuseSecret(dir, unusable.Error())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", dir.PKI(), err)
	}
	for _, trouble := range state.Troubles(nil) {
		if trouble.Reason == credentials.ReasonUnusable {
			return refuseSecret(dir, trouble.Message)
		}
	}
	return nil
}

// checkServerConfig refuses a spec that names a Secret which the apiserver's files cannot be made from.
func checkServerConfig(ctx context.Context, dir layout.Dir, p *plane.Plane) error {
	store, trial := dryRun{dir.Keys()}, p.Under(p.Record.Copy())
	_, err := serverconfig.Sync(ctx, serverconfig.Stores{Cached: store, Live: store}, trial, credentials.Set{})
	if unusable, is := errors.AsType[*serverconfig.UnusableError](err); is {
		return refuseSecret(dir, unusable.Error())
	}
	return nil // the supervisor reports a loss
}

func refuseSecret(dir layout.Dir, why string) error {
	return fmt.Errorf("%s\n  Nothing was changed. For a local plane, a Secret is a directory of its name in %s, with a file for each key", why, dir.Secrets())
}

// dryRun is a store that drops what is written to it.
type dryRun struct{ credentials.Store }

func (dryRun) Create(context.Context, credentials.Item, credentials.Files) error { return nil }
func (dryRun) Update(context.Context, credentials.Item, credentials.Files) error { return nil }
func (dryRun) Delete(context.Context, credentials.Item) error                    { return nil }
