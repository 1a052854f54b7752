//go:build e2e

package e2e

import (
	"encoding/json"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/etcd/load"
)

func loadIsMeasured(g *WithT, p *hosted) {
	out, err := shardplane(p.ctx, "top", p.hcp.Name, "-n", p.ns, "-o", "json")
	g.Expect(err).NotTo(HaveOccurred())
	var sample load.Sample
	g.Expect(json.Unmarshal(out, &sample)).To(Succeed())
	g.Expect(sample.Shards).To(HaveEach(HaveField("Problem", BeEmpty())))
	g.Expect(sample.Kinds).To(ContainElements(
		And(HaveField("Name", "events"), HaveField("Shard", "events")),
		And(HaveField("Name", "leases.coordination.k8s.io"), HaveField("Shard", "leases"), HaveField("Writes", BeNumerically(">", 0))),
	))
	g.Expect(shardplane(p.ctx, "advise", p.hcp.Name, "-n", p.ns, "--window=2s")).To(HavePrefix("# No change is needed"))
}
