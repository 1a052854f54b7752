package controller

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/backuppods"
	"github.com/shardplane/shardplane/control-plane-operator/internal/conditions"
	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/kube/kubebackup"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/stateful"
)

const (
	// backupStartLimit is how long a backup may be without a pod that runs, and backupLimit how long it may take.
	backupStartLimit = 10 * time.Minute
	backupLimit      = 6 * time.Hour
)

func (p *pass) backupPlan() backup.Plan {
	return backup.Plan{
		Plane:   &plane.Plane{Name: p.hcp.Name, Namespace: p.hcp.Namespace, Spec: &p.hcp.Spec, Record: p.record.Record},
		Request: p.hcp.Annotations[v1alpha1.BackupRequestAnnotation], Now: p.now,
	}
}

// followBackups ends the record's backup if its pod has ended, or else begins one that is due. The next
// does not begin in the pass that ends one, so that status shows each answer.
func (p *pass) followBackups(ctx context.Context) error {
	plan, b, turn := p.backupPlan(), &p.record.Backups, client.ObjectKey{Namespace: p.hcp.Namespace}
	plan.Follow()
	if run := b.Running; run != nil {
		pod, trouble := p.takeTransientPod(ctx, backuppods.BackupName, run.ID)
		jobs, err := p.jobsOf(ctx, run.ID)
		if err != nil {
			return err
		}
		if outcome, ended, failure := judgeBackup(pod, jobs, trouble, p.now.Sub(run.Since)); ended {
			p.endBackup(outcome, failure)
		} else if outdated(run, pod, p.hcp.Spec.Backups) {
			p.record.Backups.Running = nil // it is still due, if there is a schedule
		}
	} else if plan.Ready() {
		if entered, err := p.env.Backups.Enter(ctx, turn, p.now); err != nil {
			return err
		} else if entered {
			plan.Begin(func(l location.Location) error {
				if !p.plane.Managed() {
					return backup.ErrUnmanaged
				}
				return kubebackup.Reachable(l)
			})
		}
	}
	if b.Running == nil {
		p.env.Backups.Leave(turn)
	}
	if plan.Due() || b.Running != nil {
		p.again(recheck)
	}
	return nil
}

func (p *pass) jobsOf(ctx context.Context, id string) ([]batchv1.Job, error) {
	var jobs batchv1.JobList
	err := p.env.Client.List(ctx, &jobs, client.InNamespace(p.hcp.Namespace), client.MatchingLabels{backuppods.IDLabel: id})
	return jobs.Items, err
}

// jobRefusal says why a backup's Job gets no pod. A Deployment has that in its status.
func (p *pass) jobRefusal(ctx context.Context, id string) string {
	jobs, err := p.jobsOf(ctx, id)
	if err != nil {
		return err.Error()
	}
	for _, job := range jobs {
		if refusal := stateful.Refusal(ctx, p.env.Live, &job); refusal != "" {
			return refusal
		}
	}
	return ""
}

func (p *pass) endBackup(outcome *v1alpha1.BackupOutcome, failure error) {
	backup.End(&p.record.Backups, outcome, failure, p.now)
	switch {
	case failure != nil:
		p.notices = append(p.notices, notice{corev1.EventTypeWarning, "BackupFailed", failure.Error()})
	case outcome.Message != "":
		p.notices = append(p.notices, notice{corev1.EventTypeWarning, "BackupsNotPruned", outcome.URL + " is complete, but " + outcome.Message})
	default:
		p.notices = append(p.notices, notice{corev1.EventTypeNormal, "BackupSucceeded", outcome.URL})
	}
}

// judgeBackup says how a backup of some age has ended, if it has. It is pure.
func judgeBackup(pod *corev1.Pod, jobs []batchv1.Job, trouble string, age time.Duration) (outcome *v1alpha1.BackupOutcome, ended bool, failure error) {
	var phase corev1.PodPhase
	var said string
	if pod != nil {
		phase, said = pod.Status.Phase, pod.Status.Message
		for _, c := range pod.Status.ContainerStatuses {
			if end := c.State.Terminated; end != nil {
				said = cmp.Or(strings.TrimSpace(end.Message), said, end.Reason)
			}
		}
	}
	switch {
	case phase == corev1.PodSucceeded && json.Unmarshal([]byte(said), &outcome) == nil && outcome != nil && outcome.URL != "":
		return outcome, true, nil
	case phase == corev1.PodSucceeded:
		return nil, true, errors.New("its pod ended without saying where the backup is")
	case phase == corev1.PodFailed:
		return nil, true, errors.New(cmp.Or(said, "its pod failed"))
	case pod == nil && slices.ContainsFunc(jobs, func(job batchv1.Job) bool { return job.Status.Failed > 0 }):
		return nil, true, errors.New("its pod was deleted")
	case phase != corev1.PodRunning && age > backupStartLimit:
		return nil, true, fmt.Errorf("its pod did not run within %s: %s", backupStartLimit, cmp.Or(trouble, "see the namespace's Events"))
	case age > backupLimit:
		return nil, true, fmt.Errorf("it took more than %s", backupLimit)
	}
	return nil, false, nil
}

// outdated reports whether a scheduled backup has yet to start, and the spec no longer wants it so. One
// that waits for a mistyped claim would otherwise hold up the correction until backupStartLimit.
func outdated(run *record.BackupRun, pod *corev1.Pod, spec v1alpha1.Backups) bool {
	unstarted := pod == nil || pod.Status.Phase == corev1.PodPending
	return run.Keep > 0 && unstarted && (spec.Schedule == "" || !equality.Semantic.DeepEqual(run.Settings, spec.BackupSettings))
}

// noteBackups puts the backups into the facts, in place of their component. It needs only the record.
func (p *pass) noteBackups(ctx context.Context) {
	plan := p.backupPlan()
	p.facts.Backups = conditions.Backups{Status: plan.Status(), Overdue: plan.Overdue()}
	if run := p.record.Backups.Running; run != nil {
		if _, trouble := p.takeTransientPod(ctx, backuppods.BackupName, run.ID); trouble != "" {
			p.facts.Backups.Status.Message += "; " + trouble
		}
	}
	if wake := plan.Wake(); !wake.IsZero() {
		p.again(wake.Sub(p.now))
	}
}
