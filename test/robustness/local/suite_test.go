package local_test

import (
	"cmp"
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/test/internal/cli"
	"github.com/shardplane/shardplane/test/robustness"
	"github.com/shardplane/shardplane/test/robustness/local"
)

var (
	soak   = flag.Bool("soak", false, "also run the soak, every fault in mid-move, and the mutants")
	seed   = flag.Uint64("seed", 0, "the seed of the schedule; by default fixed for the short run, and random for the soak")
	faults = flag.Int("faults", 200, "how many faults the soak injects")
	only   = flag.String("only", "", "the kinds of fault that the soak draws, with commas between; by default all")
)

func TestMain(m *testing.M) { cli.Main(m) }

func TestShortRun(t *testing.T) {
	p := start(t, cli.Path(t))
	recipes, err := p.Only("kill-leader", "wipe-member", "corrupt-database", "fill-history", "wipe-single-memory", "wipe-memory-all", "lose-quorum")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	if err := run(t, p, recipes, len(recipes), robustness.Options{Seed: cmp.Or(*seed, 1)}); err != nil {
		t.Fatal(err)
	}
}

func TestShortRunThroughTheRouter(t *testing.T) {
	p := startRouted(t, cli.Path(t))
	recipes, err := p.Only("kill-router", "freeze-router", "lose-answers", "wipe-single-memory")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	if err := run(t, p, recipes, len(recipes), robustness.Options{Seed: cmp.Or(*seed, 1)}); err != nil {
		t.Fatal(err)
	}
}

func TestSoak(t *testing.T)                 { soakOf(t, start) }
func TestSoakThroughTheRouter(t *testing.T) { soakOf(t, startRouted) }

func soakOf(t *testing.T, start func(*testing.T, string) local.Plane) {
	needSoak(t)
	p := start(t, cli.Path(t))
	recipes := p.Recipes()
	if *only != "" {
		var err error
		recipes, err = p.Only(strings.Split(*only, ",")...)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
	}
	if err := run(t, p, recipes, *faults, robustness.Options{Seed: cmp.Or(*seed, rand.Uint64N(1e9)+1)}); err != nil {
		t.Fatal(err)
	}
}

func needSoak(t *testing.T) {
	if !*soak {
		t.Skip("slow; run make soak")
	}
}

func start(t *testing.T, program string) local.Plane { return startWith(t, program, nil) }

func startRouted(t *testing.T, program string) local.Plane {
	return bringUp(t, local.Plane{CLI: program, Routed: true})
}

func startWith(t *testing.T, program string, layout *local.Layout) local.Plane {
	return bringUp(t, local.Plane{CLI: program, Layout: layout})
}

// bringUp keeps the plane's logs if the test fails.
func bringUp(t *testing.T, p local.Plane) local.Plane {
	p.Dir, p.Compressed = filepath.Join(t.TempDir(), "plane"), true
	t.Cleanup(func() {
		logs := filepath.Join(p.Dir, "logs")
		if t.Failed() {
			log, _ := os.ReadFile(filepath.Join(logs, "supervisor.log"))
			t.Logf("the end of supervisor.log:\n%s", log[max(0, len(log)-16<<10):])
			if kept, err := os.MkdirTemp("", "shardplane-robustness-"); err == nil && os.CopyFS(kept, os.DirFS(logs)) == nil {
				t.Log("all logs are in", kept)
			}
		}
	})
	p.Deaths = deaths.Guard(t, p.Dir)
	t.Cleanup(func() {
		if err := p.Down(context.WithoutCancel(t.Context())); err != nil {
			t.Error(err)
		}
	})
	if err := p.Up(t.Context()); err != nil {
		t.Fatal(err)
	}
	return p
}

func run(t *testing.T, p local.Plane, recipes []robustness.Recipe, count int, options robustness.Options) error {
	_, err := inject(t, p, robustness.Schedule(options.Seed, count, recipes), options)
	return err
}

func inject(t *testing.T, p local.Plane, faults []robustness.Fault, options robustness.Options) (robustness.Report, error) {
	target, err := p.Target()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	// The plane is detached, so it would outlive a test that is interrupted or runs out of time.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if deadline, set := t.Deadline(); set {
		ctx, stop = context.WithDeadline(ctx, deadline.Add(-30*time.Second))
		defer stop()
	}
	t.Log("seed", options.Seed)
	options.Logf = t.Logf
	report, err := robustness.Run(ctx, target, faults, options)
	t.Logf("\n%s", report)
	if err != nil {
		p.Deaths.Close() // a mutant may go on dying
	}
	return report, err
}
