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
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/shardplane/shardplane/internal/heal"
	"github.com/shardplane/shardplane/internal/kubebin"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/proc"
)

const (
	// tick is the time between looks at what is cheap to look at.
	tick = 200 * time.Millisecond
	// choreInterval is the time between renewals of certificates, and other upkeep.
	choreInterval = time.Minute
)

type supervisor struct {
	dir layout.Dir
	log *slog.Logger
	// These are set before any goroutine starts. No spec can change which processes there can be.
	keepers              []*keeper
	members, controllers []*unit
	apiServer            *unit

	// amending is held to write the record, the keys or the ports. It is taken before mu.
	amending sync.Mutex
	// mu guards what follows, and the state of every unit.
	mu       sync.Mutex
	desired  *desired
	request  string
	problem  string
	reported layout.Report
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
	request, err := dir.Request()
	if err != nil {
		return err
	}
	s := &supervisor{dir: dir, log: log, request: request.ID, changed: make(chan struct{})}
	if err = coldStart(dir); err == nil {
		s.desired, err = load(ctx, dir, request.Programs, unchanged)
	}
	if err != nil {
		return errors.Join(err, dir.SaveReport(layout.Report{Request: request.ID, Error: err.Error()}))
	}
	s.declareUnits()

	stopMembers := s.start(s.members...)
	stopAPIServer := s.start(s.apiServer)
	stopControllers := s.start(s.controllers...)
	upkeep, stopUpkeep := context.WithCancel(ctx)
	var loops sync.WaitGroup
	for _, k := range s.keepers {
		loops.Go(func() { k.maintain(upkeep) })
		loops.Go(func() { k.heal(upkeep) })
	}
	loops.Go(func() { s.updatePrograms(upkeep) })
	loops.Go(func() { s.rotateAuthorities(upkeep) })
	loops.Go(func() { s.doChores(upkeep) })

	s.follow(ctx, tenancy)

	s.update(func() { s.closing = true })
	stopUpkeep()
	loops.Wait()
	// Each goes before what it depends on, so that none waits for an answer that cannot come.
	stopControllers()
	stopAPIServer()
	stopMembers()
	log.Info("stopped")
	return nil
}

func (s *supervisor) declareUnits() {
	for _, sh := range s.desired.ManagedShards() {
		k := newKeeper(s, sh)
		s.keepers, s.members = append(s.keepers, k), append(s.members, k.units...)
	}
	s.apiServer = &unit{name: kubebin.APIServer, role: apiServerRole{s}}
	for _, name := range []string{kubebin.ControllerManager, kubebin.Scheduler} {
		s.controllers = append(s.controllers, &unit{name: name, role: controllerRole{name: name}, after: s.apiServer})
	}
}

func (s *supervisor) units() []*unit {
	return slices.Concat(s.members, []*unit{s.apiServer}, s.controllers)
}

// start keeps the units running, and returns a function that ends them and waits for that.
func (s *supervisor) start(units ...*unit) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, u := range units {
		running.Go(func() { s.keepRunning(ctx, u) })
	}
	return func() {
		cancel()
		running.Wait()
	}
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
	want, err := s.reload(ctx, request.Programs, unchanged)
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
		s.desired = want
		if !isNew {
			return
		}
		for _, u := range s.units() {
			u.failure, u.falseStarts = "", 0
		}
		for _, k := range s.keepers {
			if k.refusal = ""; k.finding.Dire() {
				k.finding = heal.Finding{}
			}
		}
		s.announce()
	})
}

func (s *supervisor) doChores(ctx context.Context) {
	for sleep(ctx, choreInterval) {
		s.restoreGuestObjects(ctx, s.want())
		for _, name := range append(s.want().ProcessNames(), layout.Supervisor) {
			if err := rotate(s.dir.Log(name), maxLogBytes); err != nil {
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
	report := layout.Report{Request: s.request, Error: s.problem, Annotations: annotations, Certificates: keys.Status(annotations, s.sight())}
	for _, trouble := range keys.Troubles(annotations) {
		report.Troubles, report.TroubleReason = append(report.Troubles, trouble.Message), cmp.Or(report.TroubleReason, trouble.Reason)
	}
	for _, k := range s.keepers {
		shard, members := k.report(s.desired)
		report.Shards, report.Processes = append(report.Shards, shard), append(report.Processes, members...)
	}
	for _, u := range append([]*unit{s.apiServer}, s.controllers...) {
		report.Processes = append(report.Processes, u.report(s.desired))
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
