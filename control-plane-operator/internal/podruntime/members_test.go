package podruntime

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

var created = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func podOf(t *testing.T, text string) *corev1.Pod {
	t.Helper()
	var p corev1.Pod
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte(text), &p)).To(Succeed())
	p.Name, p.Namespace, p.CreationTimestamp.Time = "etcd-0", "demo", created
	p.Labels = map[string]string{appsv1.StatefulSetRevisionLabel: "r2"}
	return &p
}

// settled is a shard whose members run the newest template on claims of the class "old".
func settled(t *testing.T) (shard.Shard, Workload) {
	built := record.Shard{Name: shard.Default, Phase: record.Formed, Replicas: 3, Storage: record.Storage{Type: v1alpha1.PersistentVolume}}
	claim := corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: new("old"), VolumeName: "bound"}}
	w := Workload{
		Set:     &appsv1.StatefulSet{Status: appsv1.StatefulSetStatus{UpdateRevision: "r2"}},
		Classes: map[string]*storagev1.StorageClass{"old": {}, "new": {}},
	}
	w.Set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{claim}
	for i := range built.Replicas {
		w.Claims[i] = claim.DeepCopy()
		w.Pods = append(w.Pods, podOf(t, `{spec: {nodeName: a}, status: {conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: etcd, state: {running: {}}}]}}`))
	}
	return built.Built(), w
}

func TestMembers(t *testing.T) {
	class := func(w Workload, name string) { w.claimTemplate().Spec.StorageClassName = &name }
	toMemory := func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}
	for name, c := range map[string]struct {
		change func(Workload)
		// want names the fields that are true in the last member.
		want string
	}{
		"settled":                           {func(Workload) {}, "Ready Running Updated"},
		"an old revision":                   {func(w Workload) { w.Set.Status.UpdateRevision = "r3" }, "Ready Running Outdated"},
		"an unseen spec":                    {func(w Workload) { w.Set.Generation++ }, "Ready Running"},
		"another class":                     {func(w Workload) { class(w, "new") }, "Ready Running Updated MustReplace"},
		"a claim that was never bound":      {func(w Workload) { class(w, "typo"); w.Claims[2].Spec.VolumeName = "" }, "Ready Running Updated MustReplace Unbound"},
		"a deleted claim":                   {func(w Workload) { w.Claims[2].DeletionTimestamp = &metav1.Time{} }, "Ready Running Updated Doomed MustReplace"},
		"still in memory":                   {func(w Workload) { toMemory(w.Pods[2]) }, "Ready Running Updated Ephemeral Misplaced"},
		"the first is yet to get its claim": {func(w Workload) { toMemory(w.Pods[0]) }, "Ready Running Updated Pinned"},
		"a crash": {func(w Workload) {
			w.Pods[2].Status = corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "etcd"}}}
			w.Pods[2].Status.ContainerStatuses[0].State.Terminated = &corev1.ContainerStateTerminated{}
		}, "Updated HasCrashed"},
	} {
		s, w := settled(t)
		c.change(w)
		var set []string
		for field, value := range reflect.ValueOf(w.members(&record.Record{}, s).List[2]).Fields() {
			if value.Kind() == reflect.Bool && value.Bool() {
				set = append(set, field.Name)
			}
		}
		NewWithT(t).Expect(set).To(Equal(strings.Fields(c.want)), name)
	}
}

func TestNoVolumeIsGivenUpForAClassThatDoesNotExist(t *testing.T) {
	g := NewWithT(t)
	s, w := settled(t)
	g.Expect(w.members(&record.Record{}, s).NoNewVolumes).To(BeEmpty())
	w.claimTemplate().Spec.StorageClassName = new("typo")
	g.Expect(w.members(&record.Record{}, s).NoNewVolumes).To(HavePrefix("StorageClass typo does not exist"))
}

func TestOnlyClaimsThatNoMemberUsesAreUnused(t *testing.T) {
	g := NewWithT(t)
	s, w := settled(t)
	g.Expect(w.unusedClaims(s)).To(BeEmpty())
	s.Storage.Type, w.Pods[1] = v1alpha1.EmptyDir, nil
	g.Expect(w.unusedClaims(s)).To(BeEmpty(), "none has moved to memory yet")
	w.Pods = w.Pods[:1]
	g.Expect(w.unusedClaims(s)).To(HaveExactElements(BeIdenticalTo(w.Claims[1]), BeIdenticalTo(w.Claims[2])))
}

func TestOnlyTheSamePodsSidecarCanSayThatItIsCalm(t *testing.T) {
	g := NewWithT(t)
	var calm atomic.Bool
	mux := http.NewServeMux()
	mux.Handle(podnet.CalmPath, podnet.ServeCalm("uid", func(context.Context) (bool, error) { return calm.Load(), nil }))
	sidecar := httptest.NewServer(mux)
	defer sidecar.Close()
	r := Runtime{Env: &Env{Dial: func(ctx context.Context, _ client.ObjectKey, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", sidecar.Listener.Addr().String())
	}}}
	isCalm := func(uid string) bool {
		return r.Calm(t.Context(), shard.Shard{Name: shard.Default, Replicas: 1}, []string{uid})
	}

	g.Expect(isCalm("uid")).To(BeFalse())
	calm.Store(true)
	g.Expect(isCalm("uid")).To(BeTrue())
	g.Expect(isCalm("an earlier pod's")).To(BeFalse())
	sidecar.Close()
	g.Expect(isCalm("uid")).To(BeFalse(), "silence is no calm")
}
