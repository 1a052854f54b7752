package tend

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/kubestore"
	"github.com/shardplane/shardplane/internal/record"
	"github.com/shardplane/shardplane/internal/testenv"
)

func TestAFleetReplacesOnlySoManyAtOnce(t *testing.T) {
	g, ctx, now := NewWithT(t), t.Context(), time.Now()
	kube, err := client.New(testenv.APIServer(t, testenv.Options{}), client.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	rec := record.New(record.Owner{}, &v1alpha1.HostedControlPlaneSpec{}, now)
	rec.Shards[0].Replacing = record.Replacement{Member: "etcd-1", Stranded: true, Since: now}
	g.Expect(kubestore.Store{Namespace: "default", Client: kube, Live: kube}.SaveRecord(ctx, &kubestore.Record{Record: rec})).To(Succeed())

	fleet := Replacements{Limit: 2, Records: kube}
	shard := func(namespace string) client.ObjectKey {
		return client.ObjectKey{Namespace: namespace, Name: "default"}
	}
	g.Expect(fleet.Enter(ctx, shard("a"), now)).To(BeTrue())
	g.Expect(fleet.Enter(ctx, shard("b"), now)).To(BeFalse(), "an earlier operator's replacement counts")
	fleet.Leave(shard("default"))
	g.Expect(fleet.Enter(ctx, shard("b"), now)).To(BeTrue())
	g.Expect(fleet.Full(ctx, now)).To(BeTrue())
	g.Expect(fleet.Full(ctx, now.Add(turnLimit+time.Second))).To(BeFalse(), "one that never ends gives way")
}
