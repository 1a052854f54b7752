package maintenance

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

func TestLock(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	api := coordination.NewForConfigOrDie(testenv.APIServer(t, testenv.Options{}))
	lock := func(holder string) Lock { return Lock{Leases: api, Namespace: "default", Name: "lock", Holder: holder} }
	g.Expect(patience).To(BeNumerically(">", 2*leaseDuration))
	g.Expect(api.Leases("default").Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: "lock"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("one that died"), LeaseDurationSeconds: new(int32(2))},
	}, metav1.CreateOptions{})).Error().To(Succeed())

	failure := errors.New("the work's own error")
	g.Expect(lock("first").Hold(ctx, func(context.Context) error {
		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		g.Expect(lock("second").Hold(brief, func(context.Context) error { return nil })).To(MatchError(context.DeadlineExceeded))
		g.Expect(api.Leases("default").Get(ctx, "lock", metav1.GetOptions{})).To(HaveField("Spec.HolderIdentity", HaveValue(Equal("first"))))
		return failure
	})).To(MatchError(failure))
	g.Expect(api.Leases("default").Get(ctx, "lock", metav1.GetOptions{})).To(HaveField("Spec.HolderIdentity", HaveValue(BeEmpty())))
}
