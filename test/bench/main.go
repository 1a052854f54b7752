// Command bench measures local planes, each figure beside a baseline from the same run.
// docs/performance.md describes the method.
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
	"syscall"
	"time"
)

// bench is the settings of a run.
type bench struct {
	cli, etcdctl, etcdutl, spec string
	// work holds the directories of all planes.
	work    string
	runs    int
	senders int
	largeMB int
	window  time.Duration
}

func main() {
	var b bench
	flag.StringVar(&b.cli, "cli", "bin/shardplane", "the CLI to measure")
	flag.StringVar(&b.etcdctl, "etcdctl", "etcdctl", "the program that is the baseline of a move and of a backup")
	flag.StringVar(&b.etcdutl, "etcdutl", "etcdutl", "the program that is the baseline of a restore")
	flag.IntVar(&b.largeMB, "large", 1000, "the MB of the larger database that is backed up; the smaller has a tenth")
	flag.StringVar(&b.spec, "spec", "examples/sharded.yaml", "the sharded plane, with a shard called events")
	flag.IntVar(&b.runs, "runs", 5, "the runs of each side, of which the median counts")
	flag.IntVar(&b.senders, "senders", 200, "the Events under way at once in the storm")
	flag.DurationVar(&b.window, "window", 8*time.Second, "how long ConfigMaps are written in each run, at most 2m")
	only := flag.String("only", "", "run one benchmark: startup, storm, heal, move or backup")
	flag.Parse()
	if flag.NArg() > 0 || b.runs < 1 || b.senders < 1 || b.largeMB < 10 || b.window <= 0 || b.window > 2*time.Minute || !slices.Contains([]string{"", "startup", "storm", "heal", "move", "backup"}, *only) {
		flag.Usage()
		os.Exit(2)
	}
	if err := b.run(*only); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func (b bench) run(only string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	if b.work, err = os.MkdirTemp("", "shardplane-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.work)) }()
	fmt.Printf("%s/%s, %d CPUs; medians of %d runs a side, taken in turn, with the range in brackets\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), b.runs)
	if only == "" || only == "startup" {
		if err := b.startup(ctx); err != nil {
			return fmt.Errorf("start-up: %w", err)
		}
	}
	if only == "" || only == "storm" {
		if err := b.storm(ctx); err != nil {
			return fmt.Errorf("storm: %w", err)
		}
	}
	if only == "" || only == "heal" {
		if err := b.heal(ctx); err != nil {
			return fmt.Errorf("heal: %w", err)
		}
	}
	if only == "" || only == "move" {
		if err := b.move(ctx); err != nil {
			return fmt.Errorf("move: %w", err)
		}
	}
	if only == "" || only == "backup" {
		if err := b.backup(ctx); err != nil {
			return fmt.Errorf("backup: %w", err)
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
