package layout

import (
	"context"
	"errors"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/backup/recorder"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// BackupHost is the backup.Host of a local plane.
type BackupHost struct{ Dir Dir }

// Describe fails for a plane that is stopped.
func (h BackupHost) Describe(context.Context) (*v1alpha1.HostedControlPlane, *record.Record, error) {
	if !h.Dir.Slot(Supervisor).Running() {
		return nil, nil, h.Dir.Stopped()
	}
	hcp, err := h.Dir.Spec()
	if err != nil {
		return nil, nil, err
	}
	rec, err := h.Dir.Record()
	return hcp, rec, err
}

// Cluster reads the ports anew, which a move may have changed.
func (h BackupHost) Cluster(_ context.Context, s shard.Shard) (etcdcluster.Cluster, error) {
	p, err := h.Dir.Load()
	if err != nil {
		return etcdcluster.Cluster{}, err
	}
	return p.Cluster(s)
}

// Hold takes the shard's lock.
func (h BackupHost) Hold(ctx context.Context, s shard.Shard, work func(context.Context) error) error {
	unlock, err := h.Dir.LockShard(ctx, s.Name, func() {})
	if err != nil {
		return err
	}
	defer unlock()
	failpoint.Reach("backup-holding")
	return work(ctx)
}

// Keys are those in the directory.
func (h BackupHost) Keys() credentials.Getter { return h.Dir.PKI() }

// ServerLeft looks for the process.
func (h BackupHost) ServerLeft(context.Context) (string, error) {
	rec, err := h.Dir.Record()
	if err == nil && h.Dir.Slot(APIServerSlot(rec.ServerSet())).Running() {
		return kubebin.APIServer, nil
	}
	return "", err
}

// Take takes one backup, with the Secret that it names or else with the environment's credentials.
func (h BackupHost) Take(ctx context.Context, run record.BackupRun, step func(string)) (*v1alpha1.BackupOutcome, error) {
	access, err := backup.Access(ctx, h.Dir.Keys(), run.Settings.SecretName, false)
	if err != nil {
		return nil, err
	}
	return backup.Job{Host: h, Run: run, Access: access, Step: step}.Take(ctx)
}

// Spool is the directory in which changes wait for their store.
func (d Dir) Spool() string { return d.path(runDir, "spool") }

func (d Dir) recorderFile() string { return d.path(runDir, "recorder.json") }

// RecorderStatus is what the recorder has last said.
func (d Dir) RecorderStatus() (s recorder.Status, _ error) {
	if !d.Slot(Recorder).Running() {
		return s, errors.New("it does not run; see " + d.Log(Recorder))
	}
	err := readJSON(d.recorderFile(), &s)
	return s, err
}

// SaveRecorderStatus is for the recorder.
func (d Dir) SaveRecorderStatus(s recorder.Status) error { return writeJSON(d.recorderFile(), s) }
