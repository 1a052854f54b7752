package record

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

func TestTemplateInputsAreTheSameInEveryRelease(t *testing.T) {
	g := NewWithT(t)
	rec := New(Owner{UID: "a", Generation: 1}, &v1alpha1.HostedControlPlaneSpec{Version: "v1.34.3"}, time.Time{})
	rec.EtcdVersion = "v3.6.17"
	const want = "c3284fdd13360bbc"
	g.Expect(rec.TemplateInputs()).To(Equal(want), "a release that changes this passes its new templates to all planes at once")
	rec.Completed, rec.Workloads = true, []Workload{{Name: "etcd"}}
	g.Expect(rec.TemplateInputs()).To(Equal(want))
	rec.Shards[0].QuotaBytes++
	g.Expect(rec.TemplateInputs()).NotTo(Equal(want))
}
