package request

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/guest"
	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Backup has the plane take a backup. One of a local plane, or to a directory, is taken by this process.
func (p Plane) Backup(ctx context.Context, asked v1alpha1.BackupSettings, step func(string)) (*v1alpha1.BackupOutcome, error) {
	hcp, err := p.Get(ctx)
	if err != nil {
		return nil, err
	}
	settings, err := backup.Complete(asked, hcp.Spec.Backups.BackupSettings)
	if err != nil {
		return nil, err
	}
	if to, _ := location.Parse(settings.To); to.Kind == location.Directory || p.isLocal() { // Complete has checked it
		return p.TakeBackup(ctx, record.BackupRun{Settings: settings}, step)
	}
	if err := CheckActedOn(hcp); err != nil {
		return nil, err
	}
	request, err := json.Marshal(v1alpha1.BackupRequest{BackupSettings: asked, ID: newRequest()})
	if err != nil {
		return nil, err
	}
	var last *v1alpha1.BackupOutcome
	answerIn := func(hcp *v1alpha1.HostedControlPlane) *v1alpha1.RequestStatus {
		if message := hcp.Status.Backups.Message; message != "" {
			step("In the plane's namespace: " + message)
		}
		last = hcp.Status.Backups.LastSuccess
		return hcp.Status.Backups.Request
	}
	url, err := p.Request(ctx, v1alpha1.BackupRequestAnnotation, string(request), record.Request(string(request)), answerIn)
	if last == nil || last.URL != url { // a scheduled backup has followed it already
		last = &v1alpha1.BackupOutcome{URL: url}
	}
	return last, err
}

// Invite makes a token with which a machine can join.
func (p Plane) Invite(ctx context.Context, ttl time.Duration) (guest.Invitation, error) {
	hcp, err := p.Get(ctx)
	switch {
	case err != nil:
	case hcp.Spec.Hibernated:
		err = ErrHibernated
	case hcp.Spec.Quiesced:
		err = errors.New("the plane is quiesced; remove spec.quiesced first")
	default:
		err = offline(hcp)
	}
	if err != nil {
		return guest.Invitation{}, err
	}
	admin, hangUp, err := p.Admin(ctx)
	if err != nil {
		return guest.Invitation{}, err
	}
	defer hangUp()
	return guest.Invite(ctx, admin, ttl)
}

// Certificates returns the state of the plane's CAs, unless it is not acted on.
func (p Plane) Certificates(ctx context.Context) (v1alpha1.CertificatesStatus, error) {
	hcp, err := p.rotatable(ctx)
	if err != nil {
		return v1alpha1.CertificatesStatus{}, err
	}
	return hcp.Status.Certificates, nil
}

// Encryption does the same for the key of its Secrets.
func (p Plane) Encryption(ctx context.Context) (v1alpha1.EncryptionStatus, error) {
	hcp, err := p.rotatable(ctx)
	if err != nil {
		return v1alpha1.EncryptionStatus{}, err
	}
	if hcp.Spec.Quiesced {
		err = errors.New("no rotation can go on: the plane is quiesced")
	}
	return hcp.Status.Encryption, err
}

func (p Plane) rotatable(ctx context.Context) (*v1alpha1.HostedControlPlane, error) {
	hcp, err := p.Get(ctx)
	if err != nil {
		return nil, err
	}
	if why := Standstill(hcp); why != nil && why.Phase != v1alpha1.RolloutProgressing {
		return nil, fmt.Errorf("no rotation can go on: %s", why.Message)
	}
	return hcp, nil
}
