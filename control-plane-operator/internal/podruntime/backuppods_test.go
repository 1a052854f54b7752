package podruntime

import (
	"testing"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

func podIn(phase corev1.PodPhase) *corev1.Pod {
	return &corev1.Pod{Status: corev1.PodStatus{Phase: phase}}
}

func TestBackupOf(t *testing.T) {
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
		pod *corev1.Pod
		job batchv1.JobStatus
		// Neither is set for a backup that goes on.
		url, failure string
	}{
		"no pod yet":             {},
		"running":                {pod: podIn(corev1.PodRunning)},
		"succeeded":              {pod: ended(corev1.PodSucceeded, "Completed", `{"url": "s3://b/1"}`), url: "s3://b/1"},
		"succeeded in silence":   {pod: ended(corev1.PodSucceeded, "Completed", ""), failure: "without saying where"},
		"succeeded with no URL":  {pod: ended(corev1.PodSucceeded, "Completed", "{}"), failure: "without saying where"},
		"succeeded with null":    {pod: ended(corev1.PodSucceeded, "Completed", "null"), failure: "without saying where"},
		"failed with last words": {pod: ended(corev1.PodFailed, "Error", "no such bucket\n"), failure: "^no such bucket$"},
		"killed":                 {pod: ended(corev1.PodFailed, "OOMKilled", ""), failure: "^OOMKilled$"},
		"evicted":                {pod: evicted, failure: "low on memory"},
		"deleted":                {job: batchv1.JobStatus{Failed: 1}, failure: "was deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			seen := backupOf(c.pod, []batchv1.Job{{Status: c.job}})
			g.Expect(seen.Started).To(Equal(name == "running"))
			if c.url != "" {
				g.Expect(seen.Outcome).To(HaveField("URL", c.url))
			} else {
				g.Expect(seen.Outcome).To(BeNil())
			}
			if c.failure != "" {
				g.Expect(seen.Failure).To(MatchError(MatchRegexp(c.failure)))
			} else {
				g.Expect(seen.Failure).NotTo(HaveOccurred())
			}
		})
	}
}
