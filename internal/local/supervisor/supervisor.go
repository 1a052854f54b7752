// Package supervisor keeps the processes of one local plane running with the spec in its directory.
//
// It is to processes what the operator and the kubelet are to pods. While it runs, it alone writes
// the plane's record, keys and ports. Commands talk to it through layout's Request and Report.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"reflect"
	"runtime"
	"sync"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/proc"
	"github.com/shardplane/shardplane/internal/move"
)

// tick is the time between looks at what is cheap to look at.
const tick = 200 * time.Millisecond

// choreInterval is the time between renewals of certificates, and other upkeep.
var choreInterval = failpoint.Period(time.Minute)

type supervisor struct {
	dir layout.Dir
	log *slog.Logger
	// These are set before any goroutine starts.
	controllers  []*unit
	mover, front *unit

	// amending is held to write the record, the keys or the ports. It is taken before mu.
	amending sync.Mutex
	// starting is shared by the processes that may be reading their keys for the first time, and taken to renew those.
	starting sync.RWMutex
	// mu guards what follows, and the state of every unit.
	mu      sync.Mutex
	desired *desired
	// shardManagers has one for each generation of a shard, and servers one for each layout.
	shardManagers []*shardManager
	servers       map[int]*unit
	moving        move.Report
	hosted        hosted
	// rewriteFailure is why Secrets could not be stored again.
	rewriteFailure string
	request        string
	problem        string
	reported       layout.Report
	// changed is closed and replaced whenever a unit may find that it can go on.
	changed chan struct{}
	closing bool
}

// Run supervises the plane in dir until ctx ends or the directory goes, and then stops the plane.
// The process must have been started in the directory's slot for the supervisor, with no other running.
func Run(ctx context.Context, dir layout.Dir, log *slog.Logger) error {
	tenancy, err := dir.Slot(layout.Supervisor).Occupy()
	if err != nil {
		return fmt.Errorf("%w; start a plane with `shardplane local up`", err)
	}
	// Collected, it would give up the slot while the plane still stops, and `down` would signal every process at once.
	defer runtime.KeepAlive(tenancy)
	request, err := dir.Request()
	if err != nil {
		return err
	}
	s := &supervisor{dir: dir, log: log, request: request.ID, changed: make(chan struct{}), servers: map[int]*unit{}}
	var want *desired
	if err = coldStart(dir, request); err == nil {
		want, err = load(ctx, dir, request.Release, credentials.Sync, func(p *layout.Plane) error { return takeRestore(ctx, p, request) })
	}
	if err != nil {
		return errors.Join(err, dir.SaveReport(layout.Report{Request: request.ID, Error: err.Error()}))
	}
	log.Info("started", "process", layout.Supervisor, "pid", os.Getpid())
	s.declareUnits()
	s.update(func() { s.adopt(want) })
	upkeep, stopUpkeep := context.WithCancel(ctx)
	var loops sync.WaitGroup
	loops.Go(func() { s.updatePrograms(upkeep) })
	loops.Go(func() { s.rotateAuthorities(upkeep) })
	loops.Go(func() { s.rotateKeyring(upkeep) })
	loops.Go(func() { s.keepHosted(upkeep) })
	loops.Go(func() { s.upgrade(upkeep) })
	loops.Go(func() { s.moveKinds(upkeep) })
	loops.Go(func() { s.takeBackups(upkeep) })
	loops.Go(func() { s.doChores(upkeep) })

	s.follow(ctx, tenancy)

	s.update(func() { s.closing = true })
	stopUpkeep()
	loops.Wait()
	s.stopAll()
	log.Info("stopped")
	return nil
}

// follow acts on each new request and annotation, and renews certificates, until it is time to stop.
func (s *supervisor) follow(ctx context.Context, tenancy *proc.Tenancy) {
	answered, annotated, loaded := s.request, s.want().annotations, time.Now()
	for sleep(ctx, tick/4) {
		if !tenancy.InPlace() {
			s.log.Warn("stopping, because the directory was moved or deleted")
			return
		}
		request, err := s.dir.Request()
		isNew := request.ID != answered
		annotations, _ := s.dir.Annotations() // loading reports a damaged file
		if err != nil || !isNew && maps.Equal(annotations, annotated) && time.Since(loaded) < choreInterval {
			continue
		}
		answered, annotated, loaded = request.ID, annotations, time.Now()
		s.answer(ctx, request, isNew)
	}
}

func (s *supervisor) answer(ctx context.Context, request layout.Request, isNew bool) {
	s.amending.Lock()
	defer s.amending.Unlock()
	want, err := s.reload(ctx, request.Release, func(p *layout.Plane) error {
		if !isNew {
			return nil
		}
		p.Record.Moves.Failures = 0 // whoever asks does not wait for the next try
		return takeRestore(ctx, p, request)
	})
	if err == nil && isNew {
		s.restoreGuestObjects(ctx, want)
	}
	s.update(func() {
		s.request, s.problem = request.ID, ""
		if err != nil {
			s.log.Error("keeping the configuration that runs", "error", err)
			s.problem = err.Error()
			return
		}
		s.adopt(want)
		if !isNew {
			return
		}
		s.moving, s.hosted = move.Report{}, hosted{}
		for _, u := range s.serving() {
			u.failure, u.falseStarts = "", 0
		}
		for _, k := range s.shardManagers {
			if k.refusal = ""; k.finding.NeedsIntervention() {
				k.finding = heal.Finding{}
			}
		}
		s.announce()
	})
}

func (s *supervisor) doChores(ctx context.Context) {
	for sleep(ctx, choreInterval) {
		s.restoreGuestObjects(ctx, s.want())
		for _, process := range s.want().Processes() {
			if err := rotate(s.dir.Log(process.Slot), maxLogBytes); err != nil {
				s.log.Warn("cannot rotate a log", "error", err)
			}
		}
	}
}

func (s *supervisor) want() *desired {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.desired
}

// update changes the shared state and publishes the result.
func (s *supervisor) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	keys, annotations := s.desired.keys, s.desired.annotations
	report := layout.Report{Request: s.request, Error: s.problem, Annotations: annotations, Certificates: keys.Status(annotations, s.observeKeys())}
	for _, trouble := range keys.Troubles(annotations) {
		report.Troubles, report.TroubleReason = append(report.Troubles, trouble.Message), cmp.Or(report.TroubleReason, trouble.Reason)
	}
	report.Move = move.Status(s.desired.Plane.Plane, s.desired.Generation, s.moving)
	report.Restore = restore.Status(s.desired.Record, s.moving.Waiting)
	report.Upgrade, report.Quiesced = s.desired.Record.Upgrade, s.desired.Quiesced()
	report.Encryption = s.desired.keyring.Status(s.desired.Spec.Encryption, annotations[v1alpha1.RotateEncryptionAnnotation], s.keyringObservation())
	report.Configuring, report.AddOnProblem = s.hosted.basis != s.desired.hosted, s.hosted.problem
	for _, k := range s.managersOf(s.desired) {
		shard, members := k.report(s.desired)
		report.Shards, report.Processes = append(report.Shards, shard), append(report.Processes, members...)
	}
	for i, u := range s.programs() {
		process := u.report()
		if process.Name = layout.Programs[i]; s.desired.Quiesced() {
			process = layout.ProcessReport{Name: process.Name, Ready: u.run == nil && s.desired.Record.Restore == nil}
		}
		report.Processes = append(report.Processes, process)
	}
	// A supervisor that is closing may have lost its path to another plane.
	if s.closing || reflect.DeepEqual(report, s.reported) {
		return
	}
	if err := s.dir.SaveReport(report); err != nil {
		s.log.Error("cannot write the report", "error", err)
		return
	}
	s.reported = report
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

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
