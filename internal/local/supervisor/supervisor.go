// Package supervisor runs package reconcile for one local plane, and is its Runtime: it is to processes what
// the operator, the StatefulSet controller and kubelet are to pods.
//
// While it runs, it alone writes the plane's record, keys and ports. Commands talk to it through
// layout's Request, Annotations and Report.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"

	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/proc"
	"github.com/shardplane/shardplane/internal/reconcile"
)

// requestPoll is how often the supervisor looks for a request.
const requestPoll = 50 * time.Millisecond

// choreInterval is the time between renewals of certificates, and other upkeep.
var choreInterval = failpoint.Period(time.Minute)

var pace = reconcile.Pace{
	Changing: 100 * time.Millisecond,
	Failing:  time.Second,
	Settled:  2 * time.Second,
	Calm:     time.Minute,
	Step:     100 * time.Millisecond,
	Start:    30 * time.Second,
	Drain:    sharedPortPoll + drainLimit,
}

type supervisor struct {
	dir layout.Dir
	log *slog.Logger
	// These are set before any goroutine starts.
	core                   *reconcile.Reconciler
	controllers            []*unit
	recorder, mover, front *unit
	wakeups                chan struct{}

	// helpers are the goroutines that must end before the processes are stopped.
	helpers sync.WaitGroup
	// writing is held to write the record or the ports. It is taken before mu.
	writing sync.Mutex
	// starting is shared by the processes that may be reading their keys for the first time, and taken to renew those.
	starting sync.RWMutex
	// keysTouched is set when something other than a renewal may have written the keys.
	keysTouched atomic.Bool
	loop        loop

	// mu guards what follows, and the state of every unit.
	mu      sync.Mutex
	desired *desired
	ports   layout.Ports
	// shards has one for each generation of a shard, and servers and routers one for each layout.
	shards           []*shardUnits
	servers, routers map[int]*unit
	// next is an apiserver that is to replace the one that serves, and former the one that it has replaced.
	next, former *unit
	// promoting is true once clients may have been sent to next, which must then take over.
	promoting       bool
	controllersHeld bool
	backup          *backupRun
	// rechecked has the requests since which every process has been tried or probed again, until a pass has heard.
	rechecked map[string]bool
	// changed is closed and replaced whenever a unit may find that it can go on.
	changed chan struct{}
	closing bool
}

// Run supervises the plane in dir until ctx ends or the directory goes, and then stops the plane.
// The process must have been started in the directory's slot for the supervisor, with no other running.
func Run(ctx context.Context, dir layout.Dir, log *slog.Logger) error {
	tenancy, err := dir.Slot(layout.Supervisor).Occupy()
	if err != nil {
		return fmt.Errorf("%w; start a plane with %s", err, dir.Target().Command("local up", "-f", "FILE"))
	}
	// Collected, it would give up the slot while the plane still stops, and `down` would signal every process at once.
	defer runtime.KeepAlive(tenancy)
	request, err := dir.Request()
	if err = cmp.Or(err, os.Chdir(dir.SocketDir())); err != nil {
		return err
	}
	ports, err := coldStart(dir, request)
	if err != nil {
		report := dir.Report()
		report.Request, report.Error = request.ID, err.Error()
		return errors.Join(err, dir.SaveReport(report))
	}
	log.Info("started", "process", layout.Supervisor, "pid", os.Getpid())

	ctx, stop := context.WithCancel(logr.NewContextWithSlogLogger(ctx, log))
	s := &supervisor{
		dir: dir, log: log, ports: ports, servers: map[int]*unit{}, routers: map[int]*unit{}, rechecked: map[string]bool{},
		wakeups: make(chan struct{}, 1), changed: make(chan struct{}),
	}
	s.core = reconcile.New(ctx, reconcile.Options{Pace: pace, Wake: func(string) { s.wake() }})
	s.loop.report = dir.Report()
	s.declareUnits()
	s.helpers.Go(func() { s.keepProbing(ctx) })
	s.helpers.Go(func() { s.rotateLogs(ctx) })
	s.follow(ctx, tenancy)

	s.writing.Lock()
	s.locked(func() { s.closing = true })
	s.writing.Unlock()
	stop()
	s.helpers.Wait()
	s.stopAll()
	log.Info("stopped")
	return nil
}

// follow runs a pass whenever anything has changed, until it is time to stop.
func (s *supervisor) follow(ctx context.Context, tenancy *proc.Tenancy) {
	poll := time.NewTicker(requestPoll)
	defer poll.Stop()
	for due := true; ; {
		if !tenancy.InPlace() {
			s.log.Warn("stopping, because the directory was moved or deleted")
			return
		}
		if news := s.readRequests(); due || news || time.Now().After(s.loop.next) {
			s.reconcile(ctx)
		}
		select {
		case <-ctx.Done():
			return
		case <-s.wakeups:
			due = true
		case <-poll.C:
			due = false
		}
	}
}

// wake asks for a pass.
func (s *supervisor) wake() {
	select {
	case s.wakeups <- struct{}{}:
	default:
	}
}

func (s *supervisor) locked(use func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use()
}

func (s *supervisor) rotateLogs(ctx context.Context) {
	for delay.Sleep(ctx, choreInterval) {
		logs, _ := fs.Glob(os.DirFS(s.dir.Logs()), "*.log") // the pattern is well formed
		for _, name := range logs {
			if err := rotate(filepath.Join(s.dir.Logs(), name), maxLogBytes); err != nil {
				s.log.Warn("cannot rotate a log", "error", err)
			}
		}
	}
}

// announce ends every pause. The caller holds mu.
func (s *supervisor) announce() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// pause waits for d, or less if there is news. It returns false when ctx has ended.
func (s *supervisor) pause(ctx context.Context, d time.Duration) bool {
	s.mu.Lock()
	changed := s.changed
	s.mu.Unlock()
	select {
	case <-ctx.Done():
	case <-changed:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
