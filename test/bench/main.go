// Command bench measures local planes, each figure beside a baseline from the same run.
// docs/internals/benchmarks.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// bench is the settings of a run.
type bench struct {
	cli, otherCLI, etcdctl, etcdutl, spec string
	chart                                 *chart
	// work holds the directories of all planes.
	work       string
	runs       int
	senders    int
	largeMB    int
	window     time.Duration
	delay      time.Duration
	defragKeys int
}

type benchmark struct {
	name string
	run  func(bench, context.Context) error
}

var benchmarks = []benchmark{
	{"startup", bench.startup}, {"storm", bench.storm}, {"frozen", bench.frozen}, {"cluster", bench.cluster}, {"pipelines", bench.pipelines},
	{"router", bench.router}, {"router-lists", bench.routerLists}, {"heal", bench.heal}, {"defrag", bench.defrag}, {"move", bench.move}, {"backup", bench.backup},
	{"continuous", bench.continuous}, {"commands", bench.commands},
}

func main() {
	b := bench{chart: &chart{}}
	flag.StringVar(&b.otherCLI, "other-cli", "", "that of another release, whose move of a million objects is measured too")
	flag.StringVar(&b.cli, "cli", "bin/shardplane", "the CLI to measure")
	flag.StringVar(&b.etcdctl, "etcdctl", "etcdctl", "the program that is the baseline of a move and of a backup")
	flag.StringVar(&b.etcdutl, "etcdutl", "etcdutl", "the program that is the baseline of a restore")
	flag.IntVar(&b.largeMB, "large", 1000, "the MB of the larger database that is backed up; the smaller has a tenth")
	flag.StringVar(&b.spec, "spec", "examples/sharded.yaml", "the sharded plane, with a shard called events")
	flag.IntVar(&b.runs, "runs", 5, "the runs of each side, of which the median counts")
	flag.IntVar(&b.senders, "senders", 200, "the Events under way at once in the storm")
	flag.DurationVar(&b.window, "window", 8*time.Second, "how long ConfigMaps are written in each run, at most 2m")
	flag.DurationVar(&b.delay, "delay", 0, "added to each round trip to etcd in the storm")
	flag.IntVar(&b.defragKeys, "defrag-keys", 400_000, "the keys of 3 KB in the shard that is defragmented")
	chartFile := flag.String("chart", "", "an SVG file to draw the benchmarks cluster and pipelines in")
	var names []string
	for _, one := range benchmarks {
		names = append(names, one.name)
	}
	list := flag.String("only", strings.Join(names, ","), "the benchmarks to run, between commas")
	flag.Parse()
	only := strings.Split(*list, ",")
	known := !slices.ContainsFunc(only, func(name string) bool { return !slices.Contains(names, name) })
	if flag.NArg() > 0 || b.runs < 1 || b.senders < 1 || b.largeMB < 10 || b.window <= 0 || b.window > 2*time.Minute || !known {
		flag.Usage()
		os.Exit(2)
	}
	err := b.run(only)
	if err == nil && *chartFile != "" {
		err = b.chart.write(*chartFile)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func (b bench) run(only []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A closed output must not skip the clean-up, and a closed socket must not end the run.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if b.work, err = os.MkdirTemp("", "shardplane-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.work)) }()
	fmt.Printf("%s/%s, %d CPUs; medians of %d runs a side, taken in turn, with the range in brackets\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), b.runs)
	for _, one := range benchmarks {
		if !slices.Contains(only, one.name) {
			continue
		}
		if err := one.run(b, ctx); err != nil {
			return fmt.Errorf("%s: %w", one.name, err)
		}
	}
	return nil
}

// inTurn calls each side once a run, starting with another each time, so that drift favours none.
func (b bench) inTurn(what string, sides ...func() error) error {
	for run := range b.runs {
		fmt.Fprintf(os.Stderr, "%s: run %d of %d\n", what, run+1, b.runs)
		for i := range sides {
			if err := sides[(run+i)%len(sides)](); err != nil {
				return err
			}
		}
	}
	return nil
}
