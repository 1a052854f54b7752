package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/cli/request"
	"github.com/shardplane/shardplane/internal/kube/kubebackup"
	"github.com/shardplane/shardplane/internal/plane/status"
)

// Restore has the operator replace the plane's data, and waits until that serves.
func (p *Plane) Restore(ctx context.Context, source v1alpha1.Restore, step func(string)) (summary string, err error) {
	hcp, err := p.Get(ctx)
	if err != nil {
		return "", err
	}
	from, err := location.Parse(source.From)
	if err == nil {
		err = cmp.Or(kubebackup.Reachable(from), request.CheckActedOn(hcp))
	}
	if err != nil {
		return "", err
	}
	confirmation := hcp.Status.Restore.Confirmation
	if confirmation == "" {
		return "", fmt.Errorf("plane %s has no managed data to replace, or is being restored; %s says which", hcp.Name, p.Arguments().Command("status"))
	}
	asked, err := json.Marshal(v1alpha1.RestoreRequest{Restore: source, Confirm: confirmation, ID: time.Now().UTC().Format(time.RFC3339Nano)})
	if err != nil {
		return "", err
	}
	summary, err = p.requests().Request(ctx, v1alpha1.RestoreRequestAnnotation, string(asked), restore.RequestID(string(asked)), func(hcp *v1alpha1.HostedControlPlane) *v1alpha1.RequestStatus {
		s := hcp.Status.Restore
		if s.Phase == v1alpha1.RequestRunning {
			step(status.RestoreStep(s))
		}
		return &v1alpha1.RequestStatus{Request: s.Request, Phase: s.Phase, Message: s.Message}
	})
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%w; to call it off, remove the plane's annotation %s", err, v1alpha1.RestoreRequestAnnotation)
	}
	return summary, err
}
