package migration_test

import (
	"fmt"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/stateful/migration"
)

// namespace enforces `restricted` on a real server. The test plays the kubelet and the controllers.
type namespace struct {
	*WithT
	t      *testing.T
	admin  client.Client
	engine *component.Engine[*corev1.ServiceAccount]
	owner  *corev1.ServiceAccount
	image  string
	writes []string
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func newNamespace(t *testing.T, config *rest.Config) *namespace {
	n := &namespace{WithT: NewWithT(t), t: t, image: "store:1"}
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{}
	var err error
	n.admin, err = client.New(config, client.Options{})
	n.Expect(err).NotTo(HaveOccurred())
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method != http.MethodGet {
				n.writes = append(n.writes, r.Method+" "+r.URL.Path)
			}
			return next.RoundTrip(r)
		})
	})
	recorded, err := client.New(config, client.Options{})
	n.Expect(err).NotTo(HaveOccurred())
	n.engine = &component.Engine[*corev1.ServiceAccount]{Client: recorded, Live: recorded, FieldManager: "test"}

	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "n", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}}
	n.Expect(n.admin.Create(t.Context(), ns)).To(Succeed())
	n.admin = client.NewNamespacedClient(n.admin, ns.Name)
	n.owner = create(n, &corev1.ServiceAccount{}, "metadata: {name: owner}")
	return n
}

func create[T client.Object](n *namespace, obj T, text string, args ...any) T {
	n.Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, text, args...), obj)).To(Succeed())
	n.Expect(n.admin.Create(n.t.Context(), obj)).To(Succeed())
	return obj
}

func fetch[T client.Object](n *namespace, name string, obj T) T {
	n.Expect(n.admin.Get(n.t.Context(), client.ObjectKey{Name: name}, obj)).To(Succeed())
	return obj
}

func (n *namespace) remove(obj client.Object) {
	n.Expect(n.admin.Patch(n.t.Context(), obj, client.RawPatch("application/merge-patch+json", []byte(`{"metadata":{"finalizers":null}}`)))).To(Succeed())
	n.Expect(n.admin.Delete(n.t.Context(), obj)).To(Succeed())
}

func (n *namespace) claim(name string) *corev1.PersistentVolumeClaim {
	return create(n, &corev1.PersistentVolumeClaim{}, `
metadata: {name: %s, labels: {shardplane.io/storage-id: store}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`, name)
}

const oldPod = `{
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
  containers: [{name: c, image: old, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}],
  volumes: [{name: v, persistentVolumeClaim: {claimName: old}}]}`

const oldWorkload = `
metadata: {name: store, ownerReferences: [%s]}
spec:
  selector: {matchLabels: {app: old}}
  template: {metadata: {labels: {app: old}}, spec: ` + oldPod + "}"

// replica makes a pod of the StatefulSet, whose gate has ended.
func (n *namespace) replica(name string, gate corev1.ContainerStateTerminated) *corev1.Pod {
	spec := fetch(n, "store", &appsv1.StatefulSet{}).Spec.Template.Spec
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "data"})
	pod := create(n, &corev1.Pod{Spec: spec}, "metadata: {name: %s}", name)
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "migration-gate", State: corev1.ContainerState{Terminated: &gate}}}
	n.Expect(n.admin.Status().Update(n.t.Context(), pod)).To(Succeed())
	return pod
}

// settle reconciles until a pass writes nothing, and returns what the migration waits for.
func (n *namespace) settle() string {
	for pass := 0; ; pass++ {
		n.writes = nil
		report, err := reconcile(n.t.Context(), n.engine, n.owner, n.image)
		n.Expect(err).NotTo(HaveOccurred())
		n.Expect(n.writes).NotTo(ContainElement(HaveSuffix("/persistentvolumeclaims/old")))
		switch {
		case len(n.writes) > 0:
			n.Expect(pass).To(BeNumerically("<", 4), "it keeps writing: %v", n.writes)
		case len(report.Components) == 1:
			return ""
		default:
			return report.Components[1].Message
		}
	}
}

func (n *namespace) jobs() []batchv1.Job {
	var list batchv1.JobList
	n.Expect(n.admin.List(n.t.Context(), &list)).To(Succeed())
	return list.Items
}

func TestPrepare(t *testing.T) {
	config := testenv.APIServer(t, testenv.Options{})
	for name, test := range map[string]func(*namespace){
		"without an old claim": withoutAnOldClaim, "from start to end": fromStartToEnd, "what is not ours": whatIsNotOurs,
		"a claim that would go too": aClaimThatWouldGoToo, "a claim that is lost": aClaimThatIsLost,
	} {
		t.Run(name, func(t *testing.T) { test(newNamespace(t, config)) })
	}
}

func withoutAnOldClaim(n *namespace) {
	create(n, &appsv1.Deployment{}, oldWorkload, "")
	n.Expect(n.settle()).To(BeEmpty())
	n.Expect(n.jobs()).To(BeEmpty())
	n.Expect(fetch(n, "store", &appsv1.StatefulSet{}).Spec.Template.Spec.InitContainers).To(BeEmpty())
	n.Expect(n.admin.Get(n.t.Context(), client.ObjectKey{Name: "store-copy"}, &corev1.Secret{})).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	fetch(n, "store", &appsv1.Deployment{})
}

func fromStartToEnd(n *namespace) {
	old := n.claim("old")
	create(n, &appsv1.Deployment{}, oldWorkload, "")
	replicaSet := create(n, &appsv1.ReplicaSet{}, oldWorkload, "")
	pod := create(n, &corev1.Pod{}, "metadata: {name: old}\nspec: "+oldPod)
	n.Expect(n.settle()).To(Equal("waiting for pod old to stop using claim old"))
	n.Expect(n.admin.Get(n.t.Context(), client.ObjectKey{Name: "store"}, &appsv1.Deployment{})).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	n.remove(pod)
	n.Expect(n.settle()).To(Equal("waiting for ReplicaSet store to stop using claim old"))
	n.Expect(n.jobs()).To(BeEmpty())
	n.remove(replicaSet)
	n.Expect(n.settle()).To(HavePrefix("waiting for the copy of claim old to store-0, store-1"))

	// A corrected image replaces the Job, whose pod is admitted and cannot change the old volume.
	n.image = "store:2"
	n.settle()
	n.Expect(n.jobs()).To(HaveLen(1))
	sender := create(n, &corev1.Pod{Spec: n.jobs()[0].Spec.Template.Spec}, "metadata: {name: sender}").Spec
	n.Expect(sender.Containers[0].Image).To(Equal("store:2"))
	n.Expect(sender.Volumes[0].PersistentVolumeClaim).To(Equal(&corev1.PersistentVolumeClaimVolumeSource{ClaimName: "old", ReadOnly: true}))
	n.Expect(sender.SecurityContext).To(And(HaveField("FSGroup", BeNil()), HaveField("SupplementalGroups", ConsistOf(int64(2000)))))

	n.claim("data-store-0")
	second := n.claim("data-store-1")
	first := n.replica("store-0", corev1.ContainerStateTerminated{})
	failed := n.replica("store-1", corev1.ContainerStateTerminated{ExitCode: 1, Message: "copying\nmigration failed: the disk is full\n"})
	n.Expect(n.settle()).To(HavePrefix("waiting for the copy of claim old to store-1 (pod store-1: migration failed: the disk is full)"))
	n.remove(failed)
	passed := n.replica("store-1", corev1.ContainerStateTerminated{})
	n.Expect(n.settle()).To(BeEmpty())
	n.Expect(n.jobs()).To(BeEmpty())

	// A restart brings no Job back, but a new claim does, even with the annotations of the last.
	n.remove(first)
	n.remove(passed)
	n.Expect(n.settle()).To(BeEmpty())
	n.remove(second)
	create(n, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Annotations: second.Annotations}, Spec: second.Spec}, "metadata: {name: data-store-1}")
	n.Expect(n.settle()).To(HavePrefix("waiting for the copy of claim old to store-1;"))

	generation := fetch(n, "store", &appsv1.StatefulSet{}).Generation
	n.remove(old)
	n.Expect(n.settle()).To(BeEmpty())
	n.Expect(n.jobs()).To(BeEmpty())
	n.Expect(fetch(n, "store", &appsv1.StatefulSet{}).Generation).To(Equal(generation))
	secret := fetch(n, "store-copy", &corev1.Secret{})
	n.Expect(secret.Data).To(And(HaveLen(1), HaveKey("released")))
	n.remove(secret)
	n.settle()
	n.Expect(fetch(n, "store", &appsv1.StatefulSet{}).Spec.Template.Spec.InitContainers).To(BeEmpty())
}

func whatIsNotOurs(n *namespace) {
	n.claim("old")
	create(n, &appsv1.Deployment{}, oldWorkload, "{apiVersion: example.com/v1, kind: Shop, name: theirs, uid: x, controller: true}")
	secret := create(n, &corev1.Secret{}, "metadata: {name: store-copy}")
	_, err := reconcile(n.t.Context(), n.engine, n.owner, n.image)
	n.Expect(err).To(MatchError(ContainSubstring("the Secret store-copy was made by someone else")))
	n.remove(secret)
	n.Expect(n.settle()).To(Equal("waiting for Deployment store to be removed by its owner, Shop theirs"))
	n.Expect(n.jobs()).To(BeEmpty())

	_, err = migration.Migration{Claim: "Old"}.Prepare(n.t.Context(), nil, nil, n.owner)
	n.Expect(err).To(MatchError(And(ContainSubstring(`Claim "Old"`), ContainSubstring(`Program ""`))))
}

func aClaimThatWouldGoToo(n *namespace) {
	old := n.claim("old")
	deployment := create(n, &appsv1.Deployment{}, oldWorkload, "{apiVersion: example.com/v1, kind: Shop, name: theirs, uid: x}")
	refused := func(want string) {
		for range 2 {
			n.Expect(reconcile(n.t.Context(), n.engine, n.owner, n.image)).Error().To(MatchError(ContainSubstring(want)))
		}
		fetch(n, "store", &appsv1.Deployment{})
	}
	for _, ref := range []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: "store", UID: deployment.UID}, deployment.OwnerReferences[0]} {
		old.OwnerReferences = []metav1.OwnerReference{ref}
		n.Expect(n.admin.Update(n.t.Context(), old)).To(Succeed())
		refused("would delete it with its owner, " + ref.Kind + " " + ref.Name)
	}
	old.OwnerReferences, old.Finalizers = nil, []string{"kubernetes.io/pvc-protection"}
	n.Expect(n.admin.Update(n.t.Context(), old)).To(Succeed())
	n.Expect(n.admin.Delete(n.t.Context(), old)).To(Succeed())
	refused("it is being deleted")
}

func aClaimThatIsLost(n *namespace) {
	const lost = "waiting for claim old, which is gone though no replica has a copy"
	old := n.claim("old")
	n.settle()
	n.remove(old)
	n.Expect(n.settle()).To(HavePrefix(lost))
	old = n.claim("old")
	n.Expect(n.settle()).To(HavePrefix("waiting for the copy"))
	n.remove(old)
	n.Expect(n.settle()).To(HavePrefix(lost))
	n.Expect(fetch(n, "store", &appsv1.StatefulSet{}).Spec.Template.Spec.InitContainers).To(HaveLen(1))

	secret := fetch(n, "store-copy", &corev1.Secret{})
	n.Expect(secret.Data).NotTo(HaveKey("released"))
	secret.Annotations = map[string]string{"shardplane.io/skip-copy": "true"}
	n.Expect(n.admin.Update(n.t.Context(), secret)).To(Succeed())
	n.Expect(n.settle()).To(BeEmpty())
	n.Expect(fetch(n, "store-copy", &corev1.Secret{})).To(And(HaveField("Data", HaveKey("released")), HaveField("Annotations", BeEmpty())))
}
