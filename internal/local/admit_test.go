package local

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/local/supervisor"
	"github.com/shardplane/shardplane/internal/plane/record"
)

func TestDataPassesOnlyBetweenPatchesOfOneEtcd(t *testing.T) {
	g := NewWithT(t)
	rec := &record.Record{EtcdVersion: "v3.7.0"}
	g.Expect(useEmbeddedEtcd(rec, false)).To(Succeed())
	g.Expect(rec.EtcdVersion).To(Equal(supervisor.EtcdVersion()))

	for _, other := range []string{"v3.6.17", "v3.8.0", "v4.7.4", "garbage"} {
		rec := &record.Record{EtcdVersion: other}
		g.Expect(useEmbeddedEtcd(rec, false)).To(MatchError(ContainSubstring("use the release that made the plane")))
		g.Expect(rec.EtcdVersion).To(Equal(other))
	}
}
