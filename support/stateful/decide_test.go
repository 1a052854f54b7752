package stateful

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// scene is a set of three that rolls from the revision a to c. Each word of pods is one replica,
// as its revision and then its states, or "-" if it is missing. Higher ordinals are younger.
func scene(strategy Strategy, pods string) (*appsv1.StatefulSet, []corev1.Pod) {
	set := &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: "db"},
		Spec:       appsv1.StatefulSetSpec{Replicas: new(int32(3)), VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}}},
		Status:     appsv1.StatefulSetStatus{CurrentRevision: "a", UpdateRevision: "c"},
	}
	strategy.setOn(set)
	var all []corev1.Pod
	for i, word := range strings.Fields(pods) {
		if word == "-" {
			continue
		}
		is := func(state string) bool { return strings.Contains(word, ":"+state) }
		born := metav1.Unix(int64(1000+i), 0)
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Name: podName(set, i), CreationTimestamp: born, Labels: map[string]string{appsv1.StatefulSetRevisionLabel: word[:1]},
		}}
		ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(born.Add(time.Minute))}
		if is("never") || is("unready") || is("crashing") {
			ready.Status = corev1.ConditionFalse
		}
		if is("never") {
			ready.LastTransitionTime = born
		}
		if is("crashing") {
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}}}
		}
		if is("leaving") {
			pod.DeletionTimestamp = &born
		}
		if !is("claimless") {
			claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data-" + pod.Name}
			pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
		}
		pod.Spec.NodeName, pod.Status.StartTime, pod.Status.Conditions = "node", &born, []corev1.PodCondition{ready}
		all = append(all, pod)
	}
	return set, all
}

func TestNextRestart(t *testing.T) {
	for _, test := range []struct {
		strategy   Strategy
		pods, want string
	}{
		{pods: "a a a"},
		{pods: "a a c:never"},
		{pods: "a a b:never", want: "db-2"},
		{pods: "a a b:unready", want: "db-2"},
		{pods: "a:never - -", want: "db-0"},
		{pods: "a:never a:never c:never", want: "db-0"},
		{pods: "a:unready a c"},
		{pods: "a:crashing a c", want: "db-0"},
		{pods: "a:crashing a c:never"},
		{pods: "a a:leaving b:never"},
		{pods: "a a b:never", strategy: Strategy{Type: OnDelete}},
		{pods: "a a b:never", strategy: Partitioned(3)},
		{pods: "a:never a b:never", strategy: Partitioned(2), want: "db-2"},
		{pods: "a:claimless a:claimless a:claimless", want: "db-0"},
		{pods: "a:claimless a:claimless -", want: "db-0"},
		{pods: "a:claimless a:claimless:unready a:claimless"},
		{pods: "a:claimless:unready a:claimless:unready a:claimless", want: "db-0"},
		{pods: "- a:claimless a:claimless"},
		{pods: "c:never a:claimless a:claimless"},
		{pods: "c a:claimless a:claimless", want: "db-1"},
		{pods: "a:claimless a:claimless a:claimless", strategy: Strategy{Type: OnDelete}},
	} {
		set, pods := scene(test.strategy, test.pods)
		var got string
		if r, found := nextRestart(set, replicasOf(set, pods)); found {
			got = r.Name
		}
		NewWithT(t).Expect(got).To(Equal(test.want), "%+v", test)

		set.Generation++
		_, found := nextRestart(set, replicasOf(set, pods))
		NewWithT(t).Expect(found).To(BeFalse(), "before the controller has named the newest revision")
	}
}

func TestStatusOf(t *testing.T) {
	onDelete := Strategy{Type: OnDelete}
	for _, test := range []struct {
		strategy   Strategy
		pods, want string
	}{
		{onDelete, "", "0 pods, 0 ready, 0 current at c, 0 updated"},
		{onDelete, "c c c", "3 pods, 3 ready, 3 current at c, 3 updated"},
		{onDelete, "b b c:never", "3 pods, 2 ready, 2 current at b, 1 updated"},
		{onDelete, "c c b:never", "3 pods, 2 ready, 2 current at c, 2 updated"}, // an undo
		{onDelete, "b:leaving c c", "3 pods, 2 ready, 0 current at b, 2 updated"},
		{Partitioned(2), "c a a", "3 pods, 3 ready, 2 current at a, 1 updated"},
	} {
		set, pods := scene(test.strategy, test.pods)
		strangers := []corev1.Pod{
			{ObjectMeta: metav1.ObjectMeta{Name: "db-events-0"}},
			{ObjectMeta: metav1.ObjectMeta{Name: "db-7", OwnerReferences: []metav1.OwnerReference{{Kind: "Job", Name: "db", Controller: new(true)}}}},
		}
		s := StatusOf(set, append(pods, strangers...))
		NewWithT(t).Expect(fmt.Sprintf("%d pods, %d ready, %d current at %s, %d updated", s.Replicas, s.Ready, s.Current, s.CurrentRevision, s.Updated)).To(Equal(test.want), test.pods)
	}
}

func TestTrouble(t *testing.T) {
	for status, want := range map[string]string{
		"containerStatuses: [{state: {waiting: {reason: ContainerCreating}}}]":                              "",
		"containerStatuses: [{state: {running: {}}, lastState: {terminated: {exitCode: 1}}}]":               "",
		"{phase: Failed, message: The node was low on memory.}":                                             "has failed: The node was low on memory",
		"conditions: [{type: PodScheduled, status: 'False', message: \"0/3 nodes\\nfit.\"}]":                "cannot be scheduled: 0/3 nodes fit",
		"initContainerStatuses: [{image: typo, state: {waiting: {reason: ErrImagePull}}}]":                  "cannot pull typo; check its name, the mirror and the pull secret",
		"initContainerStatuses: [{name: init, lastState: {terminated: {exitCode: 1, message: disk full}}}]": "cannot start, says init: disk full",
		"initContainerStatuses: [{name: init, lastState: {terminated: {exitCode: 1, reason: Error}}}]":      "keeps stopping (Error); see kubectl logs -n ns db-0 -c init --previous",
		"containerStatuses: [{name: main, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]":        "keeps stopping (OOMKilled); see kubectl logs -n ns db-0 -c main --previous",
		"containerStatuses: [{name: main, state: {waiting: {message: " + strings.Repeat("é", 500) + "}}}]":  "cannot start main: " + strings.Repeat("é", 400) + "…",
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "db-0"}}
		NewWithT(t).Expect(yaml.UnmarshalStrict([]byte(status), &pod.Status)).To(Succeed())
		NewWithT(t).Expect(Trouble(pod)).To(Equal(want))
	}
}
