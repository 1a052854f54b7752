package podruntime

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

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

	var p *plane.Plane
	var facts conditions.Facts
	once := func() error {
		stored, err := store.LoadRecord(ctx)
		if err != nil {
			return err
		}
		applier := (&Env{Client: mortal, Live: live}).Of(hcp).Attach(&reconcile.Pass{HCP: hcp, Now: now}, stored)
		p, _ = applier.Resolve()
		keys, err := applier.Keys(ctx, p)
		if err != nil {
			return err
		}
		seen := credentials.Observation{TakenUp: true, Published: true, Scraped: true}
		facts.Record, stored.KeysIssued = stored.Record, true
		facts.Certificates = conditions.Certificates{Now: now, Annotations: hcp.Annotations, State: keys.State, Observation: seen}
		keys.Advance(&stored.Trust, hcp.Annotations, seen)
		return applier.Save(ctx)
	}
	settle := func() []v1alpha1.AuthorityStatus {
		for err = errDied; errors.Is(err, errDied) && deaths < 500; now = now.Add(time.Minute) {
			err = once()
		}
		g.Expect(err).NotTo(HaveOccurred())
		return conditions.Status(hcp, facts).Certificates.Authorities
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
	g.Expect(len(secrets.Items) + len(bundles.Items)).To(Equal(len(credentials.AllItems(p))))
}
