package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/kube/kubebackup"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/status"
)

// Backup has the operator take a backup. Only one to a directory, which no pod could reach,
// is taken by this process, through port-forwards.
func (p *Plane) Backup(ctx context.Context, asked v1alpha1.BackupSettings, step func(string)) (*v1alpha1.BackupOutcome, error) {
	hcp, err := p.get(ctx)
	if err != nil {
		return nil, err
	}
	settings, err := backup.Complete(asked, hcp.Spec.Backups.BackupSettings)
	if err != nil {
		return nil, err
	}
	if to, _ := location.Parse(settings.To); to.Kind == location.Directory { // Complete has checked it
		host := kubebackup.Host{Name: hcp.Name, Store: p.store, Leases: p.leases, Dial: p.dial}
		return backup.Job{Host: host, Run: record.BackupRun{Settings: settings}, Step: step}.Take(ctx)
	}
	if err := checkActedOn(hcp); err != nil {
		return nil, err
	}
	request, err := json.Marshal(v1alpha1.BackupRequest{BackupSettings: asked, ID: time.Now().UTC().Format(time.RFC3339Nano)})
	if err != nil {
		return nil, err
	}
	var last *v1alpha1.BackupOutcome
	url, err := p.request(ctx, hcp, v1alpha1.BackupRequestAnnotation, string(request), record.Request(string(request)), func(hcp *v1alpha1.HostedControlPlane) *v1alpha1.RequestStatus {
		if message := hcp.Status.Backups.Message; message != "" {
			step("In the plane's namespace: " + message)
		}
		last = hcp.Status.Backups.LastSuccess
		return hcp.Status.Backups.Request
	})
	if last == nil || last.URL != url { // a scheduled backup has followed it already
		last = &v1alpha1.BackupOutcome{URL: url}
	}
	return last, err
}

// Restore has the operator replace the plane's data, and waits until that serves.
func (p *Plane) Restore(ctx context.Context, source v1alpha1.Restore, step func(string)) (summary string, err error) {
	hcp, err := p.get(ctx)
	if err != nil {
		return "", err
	}
	from, err := location.Parse(source.From)
	if err == nil {
		err = cmp.Or(kubebackup.Reachable(from), checkActedOn(hcp))
	}
	if err != nil {
		return "", err
	}
	confirmation := hcp.Status.Restore.Confirmation
	if confirmation == "" {
		return "", fmt.Errorf("plane %s has no managed data to replace, or is being restored; `shardplane status %[1]s -n %s` says which", hcp.Name, hcp.Namespace)
	}
	request, err := json.Marshal(v1alpha1.RestoreRequest{Restore: source, Confirm: confirmation, ID: time.Now().UTC().Format(time.RFC3339Nano)})
	if err != nil {
		return "", err
	}
	summary, err = p.request(ctx, hcp, v1alpha1.RestoreRequestAnnotation, string(request), restore.RequestID(string(request)), func(hcp *v1alpha1.HostedControlPlane) *v1alpha1.RequestStatus {
		s := hcp.Status.Restore
		if s.Phase == v1alpha1.RequestRunning {
			step(status.RestoreStep(s))
		}
		return &v1alpha1.RequestStatus{Request: s.Request, Phase: s.Phase, Message: s.Message}
	})
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%w; the restore goes on, unless you remove the plane's annotation %s", err, v1alpha1.RestoreRequestAnnotation)
	}
	return summary, err
}

// request sets an annotation, and returns the message with which the request of that id has succeeded.
func (p *Plane) request(ctx context.Context, hcp *v1alpha1.HostedControlPlane, annotation, value, id string, answerIn func(*v1alpha1.HostedControlPlane) *v1alpha1.RequestStatus) (string, error) {
	if err := p.ask(ctx, hcp, value, annotation); err != nil {
		return "", err
	}
	return p.awaitOutcome(ctx, annotation, value, id, answerIn)
}

// checkActedOn refuses a request that would stand until the plane is acted on again, and might then
// meet other data than it was meant for.
func checkActedOn(hcp *v1alpha1.HostedControlPlane) error {
	if c := meta.FindStatusCondition(hcp.Status.Conditions, v1alpha1.ConditionProgressing); c != nil && c.Reason == v1alpha1.ReasonPaused {
		return errors.New("the plane is paused; remove spec.pausedUntil and ask again")
	}
	if c := meta.FindStatusCondition(hcp.Status.Conditions, v1alpha1.ConditionValidConfiguration); c != nil && c.Status == metav1.ConditionFalse && c.Reason != v1alpha1.ReasonUnsupportedField {
		return fmt.Errorf("the plane's spec is not acted on, so correct it and ask again: %s", c.Message)
	}
	return nil
}
