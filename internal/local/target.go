package local

import (
	"context"
	"fmt"
	"os"
	"time"

	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/cli/etcdctl"
	"github.com/shardplane/shardplane/internal/cli/request"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/move"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/runbook"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
	"github.com/shardplane/shardplane/support/shard"
)

var _ request.Local = (*Plane)(nil)

// Name is that in its spec.
func (p *Plane) Name() string { return p.layout.Name }

// Get returns the stored spec with the supervisor's status.
func (p *Plane) Get(context.Context) (*v1alpha1.HostedControlPlane, error) {
	dir := p.layout.Dir
	if err := dir.CheckSupervisor(); err != nil {
		return nil, err
	}
	hcp, err := dir.Hosted()
	if err != nil {
		return nil, err
	}
	running := p.running()
	hcp.Status = dir.Report().Status
	if !running || len(hcp.Status.Conditions) == 0 {
		if p.layout, err = dir.Load(); err != nil {
			return nil, err
		}
		hcp.Status = conditions.Status(hcp, p.offline(hcp, running))
	}
	hcp.Status.Restore.Confirmation = "" // a local plane takes no such annotation
	hcp.Status.Endpoint = ""
	if p.layout.Ports[kubebin.APIServer] != 0 {
		hcp.Status.Endpoint = p.layout.URL(kubebin.APIServer)
	}
	return hcp, nil
}

// offline is what the directory alone says of a plane for which no supervisor speaks.
func (p *Plane) offline(hcp *v1alpha1.HostedControlPlane, starting bool) conditions.Facts {
	dir, resolved := p.layout.Dir, p.layout.Plane
	why := conditions.Problem{Reason: conditions.ReasonStopped, Message: dir.Stopped().Error()}
	switch {
	case starting:
		why = conditions.Problem{Reason: "Starting", Message: "the supervisor is starting"}
	case hcp.Spec.Hibernated:
		why = conditions.Problem{Reason: v1alpha1.ReasonHibernated, Message: "nothing runs until the plane is given a spec without hibernated"}
	case dir.Slot(p.layout.SlotOf(kubebin.APIServer)).Running():
		why = conditions.Problem{Reason: conditions.ReasonSupervisorGone, Message: "the supervisor has ended, so nothing restarts what fails; run " + dir.UpCommand()}
	}
	backups := backup.Plan{Plane: resolved, Now: time.Now()}
	facts := conditions.Facts{
		Offline:     &why,
		Nodeless:    true,
		Unsupported: plane.Unsupported(&hcp.Spec),
		Record:      resolved.Record,
		Move:        move.Status(resolved, hcp.Generation, move.Report{}),
		Backups:     conditions.Backups{Status: backups.Status(), Overdue: backups.Overdue()},
		Restore:     conditions.Restore{Status: restore.Status(resolved.Record, "")},
	}
	for _, s := range resolved.Record.Shards {
		facts.Shards = append(facts.Shards, conditions.Shard{Record: s})
	}
	return facts
}

// Annotate hands requests to the supervisor, or to the next one if this one ends first.
func (p *Plane) Annotate(ctx context.Context, annotations map[string]string) error {
	return p.layout.Dir.Annotate(ctx, annotations)
}

// Record also reads the ports anew, which change with it.
func (p *Plane) Record(context.Context) (*record.Record, error) {
	now, err := p.layout.Dir.Load()
	if err != nil {
		return nil, err
	}
	p.layout = now
	return now.Record.Copy(), nil
}

// Etcd dials the members on loopback, or an unmanaged shard's endpoints.
func (p *Plane) Etcd(_ context.Context, s shard.Shard) (etcdctl.Shard, error) {
	cluster, err := p.layout.Cluster(s)
	return etcdctl.Shard{Cluster: cluster, Files: p.layout.ClientFiles(s)}, err
}

// Admin goes to the plane's port.
func (p *Plane) Admin(context.Context) (_ *rest.Config, hangUp func(), _ error) {
	config, err := p.layout.Dir.Admin()
	return config, func() {}, err
}

// Kubeconfig returns an administrator's.
func (p *Plane) Kubeconfig(context.Context) ([]byte, error) {
	data, err := os.ReadFile(p.layout.Dir.AdminKubeconfig())
	if err != nil {
		return nil, fmt.Errorf("%w; %s makes it", err, p.layout.Dir.UpCommand())
	}
	return data, nil
}

// Keys are those in the plane's directory.
func (p *Plane) Keys() credentials.Getter { return p.layout.Dir.PKI() }

// Certify signs it here: whoever can read the directory has the key.
func (p *Plane) Certify(ctx context.Context, request v1alpha1.KubeconfigRequestSpec) (answer v1alpha1.KubeconfigRequestStatus, _ error) {
	signer, err := credentials.ReadClientSigner(ctx, p.Keys())
	if err != nil {
		return answer, fmt.Errorf("%w; %s makes them", err, p.layout.Dir.UpCommand())
	}
	answer, err = signer.Answer(request, time.Now())
	answer.Server = p.layout.URL(kubebin.APIServer)
	return answer, err
}

// TakeBackup uses the environment's credentials, unless the settings name a Secret.
func (p *Plane) TakeBackup(ctx context.Context, run record.BackupRun, step func(string)) (*v1alpha1.BackupOutcome, error) {
	return layout.BackupHost{Dir: p.layout.Dir}.Take(ctx, run, step)
}

// Arguments name its directory.
func (p *Plane) Arguments() runbook.Target { return p.layout.Dir.Target() }

// Processes are those that run.
func (p *Plane) Processes() []status.Process {
	running := []status.Process{}
	for _, process := range p.layout.Processes() {
		if pid, _ := p.layout.Dir.Slot(process.Slot).Holder(); pid != 0 {
			running = append(running, status.Process{Name: process.Name, PID: pid})
		}
	}
	return running
}

// DataDir is where a member's etcd keeps its files.
func (p *Plane) DataDir(s shard.Shard, member string) string {
	return p.layout.Member(s, member).DataDir()
}
