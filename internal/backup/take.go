// Package backup takes a backup of a live plane, and decides when one is due.
package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"filippo.io/age"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/objstore"
	"github.com/shardplane/shardplane/internal/backup/seal"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// Host is a runtime, or a way into one.
type Host interface {
	// Describe reads the plane and its record live.
	Describe(ctx context.Context) (*v1alpha1.HostedControlPlane, *record.Record, error)
	Cluster(context.Context, shard.Shard) (etcdcluster.Cluster, error)
	// Hold runs work under a shard's maintenance lock.
	Hold(ctx context.Context, s shard.Shard, work func(context.Context) error) error
	Keys() credentials.Getter
	// ServerLeft names an apiserver that may still run, if there is one.
	ServerLeft(ctx context.Context) (string, error)
}

// Job is one backup.
type Job struct {
	Host   Host
	Run    record.BackupRun
	Access objstore.Access
	// Anchor is true for the one that continuous backup starts from.
	Anchor bool
	// Step hears what it does or waits for.
	Step func(string)
}

const poll = 500 * time.Millisecond

// ErrUnmanaged means that a plane has no etcd of ours.
var ErrUnmanaged = errors.New("the plane's etcd is unmanaged; whoever runs it backs it up")

// errOvertaken means that the snapshots may not fit each other or the keys.
var errOvertaken = errors.New("the plane's layout or keys changed meanwhile")

// Take waits until the plane has one layout, backs it up, and removes the scheduled backups that are
// then too many. A failure leaves no manifest, and every other backup as it was.
func (j Job) Take(ctx context.Context) (*v1alpha1.BackupOutcome, error) {
	to, err := location.Parse(j.Run.Settings.To)
	if err != nil {
		return nil, err
	}
	recipients, err := seal.ParseRecipients(j.Run.Settings.Recipients)
	if err != nil {
		return nil, err
	}
	if len(recipients) == 0 && !j.Run.Settings.Unencrypted {
		return nil, errors.New("a backup needs a recipient, unless it is meant to be unencrypted")
	}
	for {
		hcp, rec, err := j.await(ctx)
		if err != nil {
			return nil, err
		}
		at, m, err := j.attempt(ctx, hcp, rec, to, recipients)
		if err != nil && ctx.Err() == nil && errors.Is(j.unchanged(ctx, rec), errOvertaken) {
			j.Step("Beginning again, because " + errOvertaken.Error())
			continue
		}
		if err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		outcome := &v1alpha1.BackupOutcome{Time: metav1.NewTime(m.Time).Rfc3339Copy(), URL: at.String(), Bytes: m.Bytes(), LeftOut: leftOut(m)}
		if j.Run.Keep > 0 {
			if err := archive.Prune(ctx, to, at, j.Access, m.Plane, j.Run.Keep, time.Now()); err != nil {
				outcome.Message = "older backups were not removed: " + err.Error()
			}
		}
		return outcome, nil
	}
}

// Obstacle says what a backup must wait for, if anything.
func Obstacle(rec *record.Record) string {
	i := slices.IndexFunc(rec.Shards, func(s record.Shard) bool { return s.Phase == record.Founding && NeedOf(s, false) == Required })
	switch m := rec.Move; {
	case rec.Hibernated:
		return "the plane to wake"
	case m.In(v1alpha1.MoveRetiring) || m != nil && m.Restore && m.Committed:
		// The serving shards are final, and pods on a lost node can hold up the rest for days.
	case rec.Restore != nil:
		return "the restore to end"
	case m != nil:
		return "the move of kinds to end"
	case i >= 0:
		return "shard " + rec.Shards[i].Name + " to form"
	}
	return ""
}

func (j Job) await(ctx context.Context) (*v1alpha1.HostedControlPlane, *record.Record, error) {
	for {
		hcp, rec, err := j.Host.Describe(ctx)
		if err != nil {
			return nil, nil, err
		}
		if !rec.Shards[0].Built().Managed() {
			return nil, nil, ErrUnmanaged
		}
		awaited := Obstacle(rec)
		if awaited == "" && (hcp.Spec.Quiesced || hcp.Spec.Hibernated) {
			if awaited, err = j.Host.ServerLeft(ctx); awaited != "" {
				awaited += " to end"
			}
		}
		if err != nil || awaited == "" {
			return hcp, rec, err
		}
		j.Step("Waiting for " + awaited)
		select {
		case <-ctx.Done():
			return nil, nil, fmt.Errorf("%w while waiting for %s", context.Cause(ctx), awaited)
		case <-time.After(poll):
		}
	}
}

func (j Job) attempt(ctx context.Context, hcp *v1alpha1.HostedControlPlane, rec *record.Record, to location.Location, recipients []age.Recipient) (_ location.Location, m *archive.Manifest, err error) {
	m = &archive.Manifest{Scheduled: j.Run.Keep > 0, Anchor: j.Anchor, Plane: PlaneOf(hcp, rec)}
	var keys archive.Keys
	if keys.Items, keys.Rotations, err = credentials.Carry(ctx, j.Host.Keys(), rec.Trust); err != nil {
		return to, nil, err
	}
	w, err := archive.Create(to, j.Access, m.Plane, recipients, time.Now())
	if err != nil {
		return to, nil, err
	}
	defer func() {
		if err != nil {
			w.Abandon(ctx)
		}
	}()
	// These come first, so that a store which does not work is found before any member is troubled.
	if m.Keys, err = archive.AddJSON(ctx, w, "keys.json", keys); err != nil {
		return to, nil, err
	}
	if m.Spec, err = archive.AddJSON(ctx, w, "spec.json", specOf(hcp)); err != nil {
		return to, nil, err
	}
	if err := j.snapshotAll(ctx, w, m, rec, readFirst(ctx, rec, keys.Items)); err != nil {
		return to, nil, err
	}
	if err := j.unchanged(ctx, rec); err != nil {
		return to, nil, err
	}
	return w.Location, m, w.Finish(ctx, m)
}

// PlaneOf returns what a plane's data is fixed to.
func PlaneOf(hcp *v1alpha1.HostedControlPlane, rec *record.Record) archive.Plane {
	return archive.Plane{
		Namespace: cmp.Or(hcp.Namespace, metav1.NamespaceDefault), Name: hcp.Name, ID: rec.ID, Owner: rec.Owner.UID, Version: rec.Version, EtcdVersion: rec.EtcdVersion,
		KeyPrefix: rec.KeyPrefix, Issuer: rec.Issuer, ServiceCIDRs: rec.ServiceCIDRs,
	}
}

// readFirst names the shard of Secrets if a KMS plugin may have written some. A restore cannot open
// those to repair them, so each must be read before its owners are.
func readFirst(ctx context.Context, rec *record.Record, keys credentials.Set) string {
	if keyring, err := encryption.Load(ctx, keys, 0); err == nil && !keyring.HasPlugin() {
		return ""
	}
	return rec.Now().Of("secrets").Name
}

// unchanged returns errOvertaken if a move or a restore has begun, or a rotation has gone on.
func (j Job) unchanged(ctx context.Context, before *record.Record) error {
	_, now, err := j.Host.Describe(ctx)
	sameStep := func(a, b record.Rotation) bool { return a.Step == b.Step && a.To == b.To }
	if err == nil && (now.ID != before.ID || now.Stage() != before.Stage() || now.Keyring != before.Keyring || !slices.EqualFunc(now.Trust.Rotations, before.Trust.Rotations, sameStep)) {
		return errOvertaken
	}
	return err
}

// specOf returns the plane as its author wrote it.
func specOf(hcp *v1alpha1.HostedControlPlane) *v1alpha1.HostedControlPlane {
	return &v1alpha1.HostedControlPlane{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: hcp.Name, Namespace: hcp.Namespace, Labels: hcp.Labels},
		Spec:       hcp.Spec,
	}
}
