package components

import (
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/backuppods"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/mover"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/podsettings"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/component"
)

func backupPod(p *plane.Plane, fleet pod.Fleet, defaults *component.PodDefaults, finish finisher) (*component.Component, error) {
	c, err := backuppods.Backup(p, fleet, defaults)
	return component.Adapt(c, "job.yaml", func(job *batchv1.Job) error {
		return finish(backuppods.BackupName, serverSettings(p, "backup", p.Spec.Components.Backup), &job.Spec.Template)
	}), err
}

func recorderPod(p *plane.Plane, fleet pod.Fleet, finish finisher) (*component.Component, error) {
	c, err := backuppods.Recorder(p, fleet)
	return component.Adapt(c, "recorder.yaml", func(d *appsv1.Deployment) error {
		return finish(d.Name, serverSettings(p, "backup", p.Spec.Components.Backup), &d.Spec.Template)
	}), err
}

func restorePod(p *plane.Plane, fleet pod.Fleet, finish finisher) *component.Component {
	return component.Adapt(backuppods.Restore(p, fleet), "restore.yaml", func(d *appsv1.Deployment) error {
		return finish(d.Name, serverSettings(p, "restore", p.Spec.Components.Restore), &d.Spec.Template)
	})
}

func moverSettings(p *plane.Plane) podsettings.Pod {
	return serverSettings(p, "mover", p.Spec.Components.Mover)
}

// rehearseOccasional hands finish the pods of a backup, a restore and a move that are not under way,
// so that a fault in their settings shows when it is written, and not in an emergency.
func rehearseOccasional(p *plane.Plane, finish finisher) error {
	// A request may name either kind of store, and only with a claim do the pods have its volume.
	return errors.Join(rehearse(p, "pvc://rehearsal", finish), rehearse(p, "s3://rehearsal", finish))
}

func rehearse(p *plane.Plane, store string, finish finisher) error {
	busy := *p
	busy.Record = p.Record.Copy()
	busy.Record.Backups.Running = &record.BackupRun{ID: "rehearsal", Settings: v1alpha1.BackupSettings{To: store}}
	busy.Record.Restore = record.NewRestore(v1alpha1.Restore{From: store}, time.Time{})
	busy.Record.Move = &record.Move{Other: p.Record.Now()}
	builder := component.Builder{Scheme: checkScheme(), Namespace: p.Namespace, Pods: pod.Defaults(p, pod.Fleet{}, pod.RunAs{})}
	backup, err := backupPod(&busy, pod.Fleet{}, builder.Pods, finish)
	if err != nil {
		return err
	}
	move := component.Adapt(mover.New(&busy, pod.Fleet{Namespace: p.Namespace}), "deployment.yaml", func(d *appsv1.Deployment) error {
		return finish(mover.Name, moverSettings(p), &d.Spec.Template)
	})
	_, err = builder.Build(backuppods.Account(&busy), backup, restorePod(&busy, pod.Fleet{}, finish), move)
	return err
}
