package podruntime

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/api/v1alpha1/crd"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/jobs"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func withPlanesIn(t *testing.T, namespaces ...string) client.Client {
	t.Helper()
	g := NewWithT(t)
	config := testenv.APIServer(t, testenv.Options{CRDs: crd.All()})
	kube, err := client.New(config, client.Options{Scheme: components.NewScheme()})
	g.Expect(err).NotTo(HaveOccurred())
	for _, namespace := range namespaces {
		g.Expect(kube.Create(t.Context(), &v1alpha1.HostedControlPlane{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "demo"}})).To(Succeed())
	}
	return kube
}

func TestAFleetReplacesOnlySoManyAtOnce(t *testing.T) {
	g, ctx, now := NewWithT(t), t.Context(), time.Now()
	kube := withPlanesIn(t, "default")
	rec := record.New(record.Owner{}, &v1alpha1.HostedControlPlaneSpec{}, now)
	rec.Shards[0].Replacing = record.Replacement{Member: "etcd-1", Stranded: true, Since: now}
	for _, namespace := range []string{"default", "kube-public"} { // the second is another operator's
		g.Expect(kubestore.Store{Namespace: namespace, Client: kube, Live: kube}.SaveRecord(ctx, &kubestore.Record{Record: rec})).To(Succeed())
	}

	fleet := Replacements(2, kube)
	shard := func(namespace string) jobs.Key {
		return jobs.Key{Namespace: namespace, Name: "default"}
	}
	g.Expect(fleet.TryAcquire(ctx, shard("a"), now)).To(BeTrue())
	g.Expect(fleet.TryAcquire(ctx, shard("b"), now)).To(BeFalse(), "an earlier operator's replacement counts")
	fleet.Release(shard("default"))
	g.Expect(fleet.TryAcquire(ctx, shard("b"), now)).To(BeTrue())
	g.Expect(fleet.Full(ctx, now)).To(BeTrue())
	g.Expect(fleet.Full(ctx, now.Add(longestHold+time.Second))).To(BeFalse(), "one that never ends gives way")
}

func TestAnEarlierOperatorsMoveCountsUntilItsVerdict(t *testing.T) {
	g, ctx, now := NewWithT(t), t.Context(), time.Now()
	kube := withPlanesIn(t, "default")
	store, stored := kubestore.Store{Namespace: "default", Client: kube, Live: kube}, &kubestore.Record{Record: testshard.Plane(t, "{}").Record}
	stored.BeginMove(&testshard.Spec(t, `etcd: {managed: {shards: [{name: a, replicas: 1, resources: [{resource: events}]}]}}`).Spec, now)
	g.Expect(store.SaveRecord(ctx, stored)).To(Succeed())
	g.Expect(Moves(1, kube).Full(ctx, now)).To(BeTrue())

	stored.Move.Enter(v1alpha1.MoveGivingUp, now)
	g.Expect(store.SaveRecord(ctx, stored)).To(Succeed())
	g.Expect(Moves(1, kube).Full(ctx, now)).To(BeFalse())
}
