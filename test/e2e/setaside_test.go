//go:build e2e

package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestSetAsideDataOnPods(t *testing.T) {
	newHosted(t, "testdata/small.yaml").live(t, []step{
		{name: "turns Available", run: becomesAvailable},
		{name: "has the sidecar delete what is old, and no other shard's", run: oldSetAsideDataGoes},
	})
}

func oldSetAsideDataGoes(g *WithT, p *hosted) {
	const member = "etcd-0"
	// Their names date them to 1970.
	p.beside(g, member, `mkdir ours foreign
		cp data/identity.json ours
		echo '{"plane": "another"}' >foreign/identity.json
		mv foreign data.set-aside-2
		mv ours data.set-aside-1`)
	g.Eventually(func() string { return p.beside(g, member, "echo data.*") }).
		WithPolling(quietTime).Should(Equal("data.set-aside-2\n"))
}
