package controller

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

func podIn(phase corev1.PodPhase) *corev1.Pod {
	return &corev1.Pod{Status: corev1.PodStatus{Phase: phase}}
}

func TestJudgeBackup(t *testing.T) {
	ended := func(phase corev1.PodPhase, reason, message string) *corev1.Pod {
		pod := podIn(phase)
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{Reason: reason, Message: message},
		}}}
		return pod
	}
	evicted := ended(corev1.PodFailed, "Error", "")
	evicted.Status.Message = "The node was low on memory."
	for name, c := range map[string]struct {
		pod     *corev1.Pod
		job     batchv1.JobStatus
		trouble string
		age     time.Duration
		// Neither is set for a backup that goes on.
		url, failure string
	}{
		"no pod yet":             {age: backupStartLimit},
		"running for long":       {pod: podIn(corev1.PodRunning), age: backupLimit},
		"succeeded":              {pod: ended(corev1.PodSucceeded, "Completed", `{"url": "s3://b/1"}`), url: "s3://b/1"},
		"succeeded, seen late":   {pod: ended(corev1.PodSucceeded, "Completed", `{"url": "s3://b/1"}`), age: 2 * backupLimit, url: "s3://b/1"},
		"succeeded in silence":   {pod: ended(corev1.PodSucceeded, "Completed", ""), failure: "without saying where"},
		"succeeded with no URL":  {pod: ended(corev1.PodSucceeded, "Completed", "{}"), failure: "without saying where"},
		"succeeded with null":    {pod: ended(corev1.PodSucceeded, "Completed", "null"), failure: "without saying where"},
		"failed with last words": {pod: ended(corev1.PodFailed, "Error", "no such bucket\n"), failure: "^no such bucket$"},
		"killed":                 {pod: ended(corev1.PodFailed, "OOMKilled", ""), failure: "^OOMKilled$"},
		"evicted":                {pod: evicted, failure: "low on memory"},
		"deleted":                {job: batchv1.JobStatus{Failed: 1}, failure: "was deleted"},
		"never started":          {pod: podIn(corev1.PodPending), trouble: "no claim", age: backupStartLimit + 1, failure: "did not run within 10m0s: no claim"},
		"never made":             {age: backupStartLimit + 1, failure: "see the namespace's Events"},
		"hung":                   {pod: podIn(corev1.PodRunning), age: backupLimit + 1, failure: "took more than 6h"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			outcome, ended, failure := judgeBackup(c.pod, []batchv1.Job{{Status: c.job}}, c.trouble, c.age)
			g.Expect(ended).To(Equal(c.url != "" || c.failure != ""))
			if c.url != "" {
				g.Expect(outcome).To(HaveField("URL", c.url))
			} else {
				g.Expect(outcome).To(BeNil())
			}
			if c.failure != "" {
				g.Expect(failure).To(MatchError(MatchRegexp(c.failure)))
			} else {
				g.Expect(failure).NotTo(HaveOccurred())
			}
		})
	}
}

func TestOnlyAScheduledBackupThatHasNotStartedFollowsTheSpec(t *testing.T) {
	g := NewWithT(t)
	was := v1alpha1.Backups{Schedule: "@daily", BackupSettings: v1alpha1.BackupSettings{To: "pvc://mistyped"}}
	corrected, unscheduled := was, was
	corrected.To, unscheduled.Schedule = "pvc://backups", ""
	scheduled, requested := &record.BackupRun{Settings: was.BackupSettings, Keep: 1}, &record.BackupRun{Settings: was.BackupSettings}

	g.Expect(outdated(scheduled, podIn(corev1.PodPending), corrected)).To(BeTrue())
	g.Expect(outdated(scheduled, nil, unscheduled)).To(BeTrue())
	g.Expect(outdated(scheduled, podIn(corev1.PodPending), was)).To(BeFalse())
	g.Expect(outdated(scheduled, podIn(corev1.PodRunning), corrected)).To(BeFalse())
	g.Expect(outdated(requested, podIn(corev1.PodPending), corrected)).To(BeFalse())
}
