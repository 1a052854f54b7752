package tend

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

// runningMember makes the objects of a StatefulSet whose only pod is ready, and returns that pod's UID.
func runningMember(t *testing.T, kube client.Client, name string) string {
	t.Helper()
	g, ctx := NewWithT(t), t.Context()
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{appsv1.StatefulSetRevisionLabel: "r"}, Annotations: map[string]string{"shardplane.io/template-hash": "h"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "etcd", Image: "etcd"}}},
	}
	set := &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec:       appsv1.StatefulSetSpec{Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: *template.DeepCopy()},
	}
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = set.Namespace, name+"-0"
	g.Expect([]error{kube.Create(ctx, set), kube.Create(ctx, pod)}).To(HaveEach(Succeed()))
	set.Status = appsv1.StatefulSetStatus{ObservedGeneration: set.Generation, UpdateRevision: "r"}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	g.Expect([]error{kube.Status().Update(ctx, set), kube.Status().Update(ctx, pod)}).To(HaveEach(Succeed()))
	return string(pod.UID)
}

func TestACalmShardIsLookedAtOnlyWhenItsSidecarSaysSo(t *testing.T) {
	g, etcd := NewWithT(t), testshard.Formed(t, 1, v1alpha1.PersistentVolume)
	kube, err := client.New(testenv.APIServer(t, testenv.Options{}), client.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	built := etcd.Record()
	var calm atomic.Bool
	mux := http.NewServeMux()
	mux.Handle(podnet.CalmPath, podnet.ServeCalm(runningMember(t, kube, built.Built().Names().Workload), func(context.Context) (bool, error) { return calm.Load(), nil }))
	sidecar := httptest.NewServer(mux)
	defer sidecar.Close()

	var looks atomic.Int32
	dial := func(ctx context.Context, _ client.ObjectKey, port string) (net.Conn, error) {
		address := sidecar.Listener.Addr().String()
		if port != strconv.Itoa(plane.SidecarPort) {
			looks.Add(1)
			address = strings.TrimPrefix(etcd.Cluster.Members[0].ClientURL, "https://")
		}
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	secure := etcd.Cluster.TLS.Clone()
	secure.ServerName = "127.0.0.1"
	s := Shard{
		Env:       &Env{Client: kube, Dial: dial, Replacements: &Turns{limit: 1, begun: map[client.ObjectKey]time.Time{}}},
		Namespace: metav1.NamespaceDefault, Built: *built, Shard: built.Built(), Record: etcd.Plane.Record, Identity: etcd.Plane.Record.Identity(built), TLS: secure.Clone,
	}
	var report ShardReport
	job := s.Watch()
	looksAfterARound := func() int32 {
		var again time.Duration
		report, again = job(t.Context(), report)
		g.Expect(report.Problem).To(BeEmpty())
		g.Expect(again).To(Equal(whileSettled))
		return looks.Load()
	}

	calm.Store(true)
	g.Expect(looksAfterARound()).To(BeEquivalentTo(1))
	g.Expect(looksAfterARound()).To(BeEquivalentTo(1))
	job = s.Watch()
	g.Expect(looksAfterARound()).To(BeEquivalentTo(2), "a pass may have brought a change")
	calm.Store(false)
	g.Expect(looksAfterARound()).To(BeEquivalentTo(3))
	calm.Store(true)
	g.Expect(looksAfterARound()).To(BeEquivalentTo(3))
	sidecar.Close()
	g.Expect(looksAfterARound()).To(BeEquivalentTo(4), "silence is no calm")
}

func TestABusyOperatorPutsOffWhatIsCalmButNotForEver(t *testing.T) {
	for _, c := range []struct {
		age         time.Duration
		busy, waits bool
	}{
		{4 * time.Minute, false, true},
		{6 * time.Minute, false, false},
		{19 * time.Minute, true, true},
		{21 * time.Minute, true, false},
	} {
		env := Env{Busy: func() bool { return c.busy }}
		NewWithT(t).Expect(env.canWait(time.Now().Add(-c.age))).To(Equal(c.waits), "%+v", c)
	}
}
