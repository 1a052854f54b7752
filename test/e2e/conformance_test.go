//go:build e2e

package e2e

import (
	"flag"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/test/internal/conformance"
)

var conformanceFocus = flag.String("focus", "", "run only the conformance tests that match this regular expression")

const secondWorker = "worker2"

// TestConformance runs upstream's tests on a sharded plane with two workers, which it reaches only through Konnectivity.
func TestConformance(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes most of an hour")
	}
	p := newHosted(t, "../conformance/plane.yaml")
	s := newSite(t, p)
	t.Cleanup(func() { cluster(NewWithT(t), "power-off", secondWorker) })
	p.live(t, []step{
		s.step("is joined by two workers", s.joinsTwoWorkers),
		s.step("passes", func(_ *WithT, p *hosted) {
			conformance.Suite{Kubeconfig: s.kubeconfig, Kubectl: "kubectl", Parallel: 10, Focus: *conformanceFocus}.WithNodes(p.t)
		}),
	})
}

func (s *site) joinsTwoWorkers(g *WithT, p *hosted) {
	s.givenNode(g, p)
	p.joinMachine(g, secondWorker)
	images, err := filepath.Glob(filepath.Join(conformance.Dir(p.t), "images", "*.tar"))
	g.Expect(images, err).NotTo(BeEmpty())
	api := p.api(g)
	for name, other := range map[string]string{workerName: secondWorker, secondWorker: workerName} {
		for _, image := range images {
			g.Expect(onMachine(p.ctx, name, "ctr", "--namespace=k8s.io", "images", "import", image)).Error().NotTo(HaveOccurred())
		}
		// This is a network plugin's part.
		peer := p.node(g, api, other)
		g.Expect(onMachine(p.ctx, name, "ip", "route", "add", peer.Spec.PodCIDR, "via", addressOf(g, peer).String())).To(BeEmpty())
	}
}
