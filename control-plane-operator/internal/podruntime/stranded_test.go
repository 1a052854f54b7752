package podruntime

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

func TestWhatCountsAsStranded(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	kube, err := client.New(testenv.APIServer(t, testenv.Options{}), client.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	volume := func(node string) string {
		return `{kind: PersistentVolume, metadata: {name: on-` + node + `}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], local: {path: /a}, ` +
			`nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: name, operator: In, values: [` + node + `]}]}]}}}}`
	}
	for _, text := range []string{
		`{kind: Node, metadata: {name: cordoned, labels: {name: cordoned}}, spec: {unschedulable: true}, status: {conditions: [{type: Ready, status: "True"}]}}`,
		`{kind: Node, metadata: {name: silent, labels: {name: silent}}, status: {conditions: [{type: Ready, status: Unknown, lastTransitionTime: "2020-01-01T00:00:00Z"}]}}`,
		volume("cordoned"), volume("silent"), volume("deleted"),
		`{kind: Event, metadata: {name: a, namespace: default}, involvedObject: {uid: torn}, reason: FailedMount, message: 'failed for volume "on-cordoned"'}`,
		`{kind: Event, metadata: {name: b, namespace: default}, involvedObject: {uid: keyless}, reason: FailedMount, message: 'failed for volume "pki"'}`,
	} {
		object := &unstructured.Unstructured{}
		g.Expect(yaml.Unmarshal([]byte(text), &object.Object)).To(Succeed())
		object.SetAPIVersion("v1")
		g.Expect(kube.Create(ctx, object)).To(Succeed())
	}

	s, silentSince := Runtime{Env: &Env{Client: kube, Live: kube}}, time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	const unmounted = `spec: {nodeName: cordoned}, status: {conditions: [{type: PodReadyToStartContainers, status: "False"}]}`
	for _, c := range []struct {
		pod, volume string
		want        loss
	}{
		{`{spec: {nodeName: cordoned}}`, "on-cordoned", loss{}},
		{`{spec: {nodeName: silent}}`, "on-silent", loss{why: "is on node silent, which is not ready", since: silentSince, node: true}},
		{`{spec: {nodeName: deleted}}`, "", loss{why: "is on node deleted, which has been deleted", since: created, node: true}},
		{`{}`, "", loss{}},
		{`{}`, "on-cordoned", loss{cordoned: "cordoned"}},
		{`{}`, "on-silent", loss{why: "has its volume on-silent where no node is ready", since: silentSince}},
		{`{}`, "on-deleted", loss{why: "has its volume on-deleted where no node is ready", since: created}},
		{`{}`, "lost", loss{why: "has lost its volume lost", since: created}},
		{`{metadata: {uid: torn}, ` + unmounted + `}`, "on-cordoned", loss{why: "cannot mount its volume on-cordoned", since: created}},
		{`{metadata: {uid: keyless}, ` + unmounted + `}`, "on-cordoned", loss{since: created}},
	} {
		pod, claim := &corev1.Pod{}, &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{VolumeName: c.volume}}
		g.Expect(yaml.Unmarshal([]byte(c.pod), pod)).To(Succeed())
		pod.Namespace, pod.CreationTimestamp = metav1.NamespaceDefault, metav1.NewTime(created)
		if c.volume == "lost" {
			claim.Status.Phase = corev1.ClaimLost
		}
		got, err := s.stranded(ctx, pod, claim, created.Add(time.Hour))
		g.Expect(got.since, err).To(BeTemporally("==", c.want.since), "%+v", c)
		got.since = c.want.since
		g.Expect(got).To(Equal(c.want), "%+v", c)
	}
}
