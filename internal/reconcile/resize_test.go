package reconcile

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/plane/record"
)

func TestEtcdVersionRisesOnlyToWhatHasRun(t *testing.T) {
	for _, c := range []struct{ wanted, running, floor string }{
		{"v3.7.99", "3.6.17", "v3.6.17"},
		{"v3.7.4", "", "v3.6.17"},
		{"v3.7.4", "3.7.4", "v3.7.4"},
		{"v3.7.9", "3.7.4", "v3.7.4"},
		{"v3.6.17", "3.7.4", "v3.6.17"},
		{"v3.6.17", "3.5.0", "v3.6.17"},
	} {
		rec := &record.Record{EtcdVersion: "v3.6.17"}
		raiseEtcdVersion(rec, c.wanted, c.running)
		NewWithT(t).Expect(rec.EtcdVersion).To(Equal(c.floor), "%v", c)
	}
}
