package podruntime

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/backuppods"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podcmd/seeds"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/recorder"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/kube/kubebackup"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/stateful"
)

// Reachable refuses a directory, which no pod has.
func (*Applier) Reachable(l location.Location) error { return kubebackup.Reachable(l) }

// Backup goes by the backup's Job and its pod.
func (a *Applier) Backup(ctx context.Context, run *record.BackupRun) (observed.Backup, error) {
	jobs, err := a.jobsOf(ctx, run.ID)
	if err != nil {
		return observed.Backup{}, err
	}
	pod, trouble := a.transientPod(ctx, backuppods.BackupName, run.ID)
	seen := backupOf(pod, jobs)
	seen.Trouble = trouble
	return seen, nil
}

// backupOf is pure.
func backupOf(pod *corev1.Pod, jobs []batchv1.Job) (seen observed.Backup) {
	if pod == nil {
		if slices.ContainsFunc(jobs, func(job batchv1.Job) bool { return job.Status.Failed > 0 }) {
			seen.Failure = errors.New("its pod was deleted")
		}
		return seen
	}
	said := pod.Status.Message
	for _, c := range pod.Status.ContainerStatuses {
		if end := c.State.Terminated; end != nil {
			said = cmp.Or(strings.TrimSpace(end.Message), said, end.Reason)
		}
	}
	var outcome v1alpha1.BackupOutcome
	switch phase := pod.Status.Phase; {
	case phase == corev1.PodSucceeded && json.Unmarshal([]byte(said), &outcome) == nil && outcome.URL != "":
		seen.Outcome = &outcome
	case phase == corev1.PodSucceeded:
		seen.Failure = errors.New("its pod ended without saying where the backup is")
	case phase == corev1.PodFailed:
		seen.Failure = errors.New(cmp.Or(said, "its pod failed"))
	default:
		seen.Started = phase == corev1.PodRunning
	}
	return seen
}

// Recorder asks the newest of its pods.
func (r Runtime) Recorder(ctx context.Context) (recorder.Status, error) {
	var pods corev1.PodList
	if err := r.Client.List(ctx, &pods, client.InNamespace(r.namespace), client.MatchingLabels{backuppods.IDLabel: backuppods.RecorderName}); err != nil {
		return recorder.Status{}, err
	}
	if len(pods.Items) == 0 {
		return recorder.Status{}, errors.New("the Deployment " + backuppods.RecorderName + " has no pod; see its Events")
	}
	pod := newestOf(pods.Items)
	if trouble := stateful.Trouble(pod); trouble != "" {
		return recorder.Status{}, errors.New("pod " + pod.Name + " " + trouble)
	}
	return r.Dial.Recorder(ctx, client.ObjectKeyFromObject(pod))
}

func newestOf(pods []corev1.Pod) *corev1.Pod {
	return new(slices.MaxFunc(pods, func(x, y corev1.Pod) int { return x.CreationTimestamp.Compare(y.CreationTimestamp.Time) }))
}

// ConsiderRestore follows the plane's annotation.
func (a *Applier) ConsiderRestore(p *plane.Plane, objection func(location.Location) error) {
	restore.Consider(p, a.hcp.Annotations[v1alpha1.RestoreRequestAnnotation], objection, a.pass.Now)
	// A presigned URL may have run out. The digest keeps other contents out.
	if source, ok := record.SourceOf(&a.hcp.Spec); ok && a.record.Restore != nil && !a.record.Restore.InPlace() {
		a.record.Restore.Source = source
	}
}

// RestoreSource is what the restore's pod has said.
func (a *Applier) RestoreSource(ctx context.Context, r *record.Restore) (restore.Report, error) {
	return seeds.Receive(ctx, a.runtime.Client, a.hcp, r)
}

// RestoreTrouble says what keeps that pod from running.
func (a *Applier) RestoreTrouble(ctx context.Context, r *record.Restore) string {
	_, trouble := a.transientPod(ctx, seeds.Name, r.ID)
	return trouble
}

// transientPod returns the pod of a backup or a restore, and what keeps that from running.
func (a *Applier) transientPod(ctx context.Context, name, id string) (newest *corev1.Pod, trouble string) {
	var pods corev1.PodList
	if err := a.runtime.Client.List(ctx, &pods, client.InNamespace(a.hcp.Namespace), client.MatchingLabels{backuppods.IDLabel: id}); err != nil {
		return nil, err.Error()
	}
	if len(pods.Items) == 0 {
		return nil, cmp.Or(a.jobRefusal(ctx, id), a.transient[name])
	}
	// Its successor has yet to fill the node's disk again.
	if i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Status.Reason == "Evicted" }); i >= 0 {
		return &pods.Items[i], "pod " + pods.Items[i].Name + " was evicted: " + pods.Items[i].Status.Message
	}
	newest = newestOf(pods.Items)
	// A backup's pod is not started again, and its last words come once it has ended.
	if newest.Spec.RestartPolicy == corev1.RestartPolicyNever && slices.ContainsFunc(newest.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Terminated != nil }) {
		return newest, ""
	}
	if trouble = stateful.Trouble(newest); trouble != "" {
		trouble = "pod " + newest.Name + " " + trouble
	}
	return newest, trouble
}

func (a *Applier) jobsOf(ctx context.Context, id string) ([]batchv1.Job, error) {
	var jobs batchv1.JobList
	err := a.runtime.Client.List(ctx, &jobs, client.InNamespace(a.hcp.Namespace), client.MatchingLabels{backuppods.IDLabel: id})
	return jobs.Items, err
}

// jobRefusal says why a backup's Job gets no pod. A Deployment has that in its status.
func (a *Applier) jobRefusal(ctx context.Context, id string) string {
	jobs, err := a.jobsOf(ctx, id)
	if err != nil {
		return err.Error()
	}
	for _, job := range jobs {
		if refusal := stateful.Refusal(ctx, a.runtime.Live, &job); refusal != "" {
			return refusal
		}
	}
	return ""
}
