//go:build e2e

package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/status"
	seeding "github.com/shardplane/shardplane/test/internal/seed"
	timed "github.com/shardplane/shardplane/test/internal/writers"
)

var benchRuns = flag.Int("bench-moves", 0, "measure this many moves at each size, as `make bench-pods` does")

// TestBenchOfMoves reports figures. It fails only if something is lost.
func TestBenchOfMoves(t *testing.T) {
	if *benchRuns == 0 {
		t.Skip("a benchmark; run make bench-pods")
	}
	steps := []step{{name: "start", run: becomesAvailable}}
	for _, count := range []int{10_000, 100_000} {
		steps = append(steps, step{name: fmt.Sprint(count, " objects"), run: func(g *WithT, p *hosted) { measureMoves(g, p, count) }})
	}
	// One of everything, as in the local benchmark. Three would measure the lack of processors.
	p := newHosted(t, "testdata/unsharded.yaml")
	p.hcp.Spec.ControllerAvailabilityPolicy = v1alpha1.SingleReplica
	p.hcp.Spec.Etcd.Router = v1alpha1.RouterAlways
	p.live(t, steps)
}

func measureMoves(g *WithT, p *hosted, count int) {
	admin, err := clientcmd.RESTConfigFromKubeConfig(p.adminLogin(g))
	g.Expect(err).NotTo(HaveOccurred())
	admin.Dial, admin.QPS, admin.ContentType = p.dialAPI, -1, runtime.ContentTypeProtobuf
	objects := seeding.ConfigMaps{Namespace: guestNamespace, Count: count, Size: 1024}
	p.plant(g, objects)
	g.Eventually(objects.Check).WithArguments(p.ctx, kubernetes.NewForConfigOrDie(admin)).Should(Succeed())
	var gaps []time.Duration
	for run := range *benchRuns {
		var done v1alpha1.MoveStatus
		seen, err := timed.During(p.ctx, admin, func() error {
			destination := apart(fmt.Sprintf("maps-%d-%d", count, run), "configmaps")
			destination.Replicas = 1
			p.edit(g, withShards(destination))
			g.Eventually(p.move).Should(And(HaveField("Phase", v1alpha1.MoveSucceeded), HaveField("Transfers", ContainElement(HaveField("To", destination.Name)))))
			done = p.move(g)
			return nil
		})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(objects.Check(p.ctx, kubernetes.NewForConfigOrDie(admin))).To(Succeed())
		gaps = append(gaps, seen.Moving.Longest.Length)
		p.t.Logf("%s, in %s", status.DescribeMove(&done), done.EndTime.Sub(done.StartTime.Time))
		for _, w := range []*timed.Writes{seen.Moving, seen.Staying} {
			causes := map[string]int{}
			for _, failure := range w.Failures {
				causes[cause(failure.Cause)]++
			}
			slowest := slices.MaxFunc(w.Timings, func(a, b timed.Timing) int { return cmp.Compare(a.Took, b.Took) }).Took
			p.t.Logf("  %s: slowest write %.3f s, longest gap %.2f s at %s, %d acknowledged, failed %v",
				w.Resource, slowest.Seconds(), w.Longest.Length.Seconds(), w.Longest.From.Format(time.TimeOnly), len(w.Acked), causes)
		}
	}
	p.t.Logf("median longest gap of ConfigMaps: %.2f s", medianSeconds(gaps))
}

func medianSeconds(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[(len(times)-1)/2].Seconds()
}
