// Command fleet measures one operator with a growing fleet. The management apiserver and the operator
// are real, and pods are simulated. docs/internals/benchmarks.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardplane/shardplane/internal/plane/manifest"
)

// wholeRound is long enough for every plane to get the operator's routine pass, whatever its age.
const wholeRound = 12*time.Minute + 30*time.Second

// settings are those of one run.
type settings struct {
	program, cli, spec string
	sizes              []int
	idle               time.Duration
	// profiles is a directory for the operator's profiles and logs, or empty.
	profiles string
}

func main() {
	s := settings{sizes: []int{10, 100, 1000}}
	flag.StringVar(&s.program, "operator", "bin/control-plane-operator", "the program to measure")
	flag.StringVar(&s.cli, "cli", "bin/shardplane", "the CLI that lists the fleet")
	flag.StringVar(&s.spec, "spec", "examples/sharded.yaml", "the spec of every plane")
	flag.DurationVar(&s.idle, "idle", wholeRound, "how long the two largest fleets are left alone; the others get a minute at most")
	flag.StringVar(&s.profiles, "profiles", "", "a directory to keep the operator's log and profiles in")
	flag.Func("planes", "the sizes that the fleet grows to, at least 10 and rising (default 10,100,1000)", func(list string) error {
		s.sizes = nil
		for field := range strings.SplitSeq(list, ",") {
			size, err := strconv.Atoi(field)
			if err != nil || size < 10 || len(s.sizes) > 0 && size <= slices.Max(s.sizes) {
				return errors.New("give rising numbers from 10, between commas")
			}
			s.sizes = append(s.sizes, size)
		}
		return nil
	})
	if flag.Parse(); flag.NArg() > 0 || s.idle <= 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := s.run(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func (s settings) run() (err error) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	debug.SetGCPercent(400) // the simulation holds every pod, and its collector takes the operator's processors
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A closed output must not skip the clean-up, and a closed socket must not end the run.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	file, err := manifest.ReadFile(s.spec, nil)
	if err != nil {
		return err
	}
	f := &fleet{settings: s, plane: file.Plane}
	defer f.close()
	if err := f.open(ctx); err != nil {
		return err
	}
	fmt.Printf("%s/%s, %d CPUs, shared by the operator, the management apiserver and the simulation\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	var stages []stage
	for i, size := range s.sizes {
		idle := s.idle
		if i < len(s.sizes)-2 { // the two that are compared need like windows
			idle = min(idle, time.Minute)
		}
		next, err := f.measure(ctx, size, idle)
		if err != nil {
			return fmt.Errorf("%d planes: %w", size, err)
		}
		stages = append(stages, next)
		progress("%+v", next)
	}
	if err := printStages(stages); err != nil {
		return err
	}
	edits, err := f.measureEdits(ctx)
	if err != nil {
		return fmt.Errorf("edits: %w", err)
	}
	printEdits(edits)
	return checkNoIdleWrites(stages)
}

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s %s\n", time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}
