package controller

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	events "k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/control-plane-operator/internal/conditions"
	"github.com/shardplane/shardplane/control-plane-operator/internal/tend"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
	"github.com/shardplane/shardplane/support/component"
)

func readyPod(name string, template corev1.PodTemplateSpec) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: template.Labels, Annotations: template.Annotations},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
}

func TestLagging(t *testing.T) {
	g := NewWithT(t)
	template := func(hash string) corev1.PodTemplateSpec {
		return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{
			Labels: map[string]string{"app": "etcd"}, Annotations: map[string]string{component.ConfigHashAnnotation: hash},
		}}
	}
	planned := []client.Object{&appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "etcd"}, Spec: appsv1.StatefulSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: template("").Labels}, Template: template("new"),
	}}}
	fresh, old := readyPod("etcd-0", template("new")), readyPod("etcd-1", template("old"))
	stopping, ended, unready, stranger := old, old, fresh, old
	stopping.DeletionTimestamp, ended.Status.Phase, unready.Status, stranger.Labels = new(metav1.Now()), corev1.PodFailed, corev1.PodStatus{}, nil

	g.Expect(lagging(planned, []corev1.Pod{fresh, ended, stranger}, nil)).To(BeEmpty())
	for _, pods := range [][]corev1.Pod{nil, {old}, {unready}, {fresh, stopping}} {
		g.Expect(lagging(planned, pods, nil)).To(HavePrefix("the pods of etcd "))
	}
	held := []conditions.Shard{{Record: record.Shard{Name: "default"}, Backlog: tend.Backlog{Held: []string{"etcd-1"}}}}
	g.Expect(lagging(planned, []corev1.Pod{fresh, old}, held)).To(HavePrefix("the update strategy of shard default holds etcd-1"))
	g.Expect(lagging(planned, []corev1.Pod{fresh, readyPod("etcd-1", template("new"))}, held)).To(BeEmpty(), "it is held on another change")
}

// The store is a real apiserver's. Pods are taken to restart at once; test/e2e has real ones.
func TestRotationEndsThoughTheOperatorDiesAfterEachWrite(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	live, err := client.NewWithWatch(testenv.APIServer(t, testenv.Options{}), client.Options{Scheme: components.NewScheme()})
	g.Expect(err).NotTo(HaveOccurred())
	hcp := testshard.Spec(t, "controllerAvailabilityPolicy: SingleReplica")
	hcp.Namespace, hcp.Annotations = metav1.NamespaceDefault, map[string]string{}

	errDied, deaths := errors.New("the operator died"), 0
	die := func(err error) error { g.Expect(err).NotTo(HaveOccurred()); deaths++; return errDied }
	mortal := interceptor.NewClient(live, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.CreateOption) error {
			return die(c.Create(ctx, o))
		},
		Update: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.UpdateOption) error {
			return die(c.Update(ctx, o))
		},
		Delete: func(ctx context.Context, c client.WithWatch, o client.Object, options ...client.DeleteOption) error {
			return die(c.Delete(ctx, o, options...))
		},
	})
	store := kubestore.Store{Namespace: hcp.Namespace, Client: mortal, Live: live}
	now := time.Now()
	g.Expect(store.SaveRecord(ctx, &kubestore.Record{Record: record.New(record.Owner{Name: hcp.Name}, &hcp.Spec, now)})).To(MatchError(errDied))

	var p *pass
	once := func() (err error) {
		p = &pass{reconciler: &reconciler{env: &tend.Env{Client: mortal}, events: &events.FakeRecorder{}}, hcp: hcp, now: now, store: store}
		if p.record, err = store.LoadRecord(ctx); err != nil {
			return err
		}
		if err := p.admit(ctx); err != nil {
			return err
		}
		plan, _, err := components.Build(components.Input{Scheme: live.Scheme(), Plane: p.plane, Fleet: pod.Fleet{Namespace: "system"}, Credentials: p.credentials})
		if err != nil {
			return err
		}
		var pods []corev1.Pod
		for _, object := range plan.Objects() {
			switch w := object.(type) {
			case *appsv1.StatefulSet:
				pods = append(pods, readyPod(w.Name, w.Spec.Template))
			case *appsv1.Deployment:
				pods = append(pods, readyPod(w.Name, w.Spec.Template))
			}
		}
		p.facts.API.Report.Published = p.bundles()
		return p.advanceRotations(ctx, plan, pods)
	}
	settle := func() []v1alpha1.AuthorityStatus {
		for err = errDied; errors.Is(err, errDied) && deaths < 500; now = now.Add(time.Minute) {
			err = once()
		}
		g.Expect(err).NotTo(HaveOccurred())
		return conditions.Status(hcp, p.facts).Certificates.Authorities
	}

	before := settle()
	deaths = 0
	for _, a := range before {
		hcp.Annotations[v1alpha1.RotateAnnotation(a.Name)] = "1"
	}
	hcp.Annotations[v1alpha1.ConfirmRotationAnnotation] = settle()[0].Rotation.Confirmation
	for i, a := range settle() {
		g.Expect(a.ID).NotTo(Equal(before[i].ID))
		g.Expect(a.Rotation).To(BeNil())
		g.Expect(a.Request).To(HaveField("Phase", v1alpha1.RequestSucceeded))
	}
	g.Expect(deaths).To(BeNumerically(">", 40))
	var secrets corev1.SecretList
	var bundles corev1.ConfigMapList
	g.Expect(errors.Join(live.List(ctx, &secrets, kubestore.CredentialLabels()), live.List(ctx, &bundles, kubestore.CredentialLabels()))).To(Succeed())
	g.Expect(len(secrets.Items) + len(bundles.Items)).To(Equal(len(credentials.AllItems(p.plane))))
}
