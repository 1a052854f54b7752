package supervisor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
)

// loop is what one pass leaves for the next. Only the goroutine that runs them uses it.
type loop struct {
	request     layout.Request
	annotations layout.Annotations
	// taken is the latest request that a pass has acted on, and refreshed the latest for which the jobs were started anew.
	taken, refreshed string
	// report is the last that was published, and next when a pass is due at the latest.
	report layout.Report
	next   time.Time
	keys   keyCache
}

// readRequests reports whether there is a new one, or a new annotation.
func (s *supervisor) readRequests() (news bool) {
	l := &s.loop
	if request, err := s.dir.Request(); err == nil && request.ID != l.request.ID {
		l.request, news = request, true
	}
	if annotations, _ := s.dir.Annotations(); !maps.Equal(annotations, l.annotations) { // a pass reports a damaged file
		l.annotations, news = annotations, true
	}
	return news
}

// reconcile runs one pass, and publishes what it found.
func (s *supervisor) reconcile(ctx context.Context) {
	l, report := &s.loop, s.loop.report
	l.next = time.Now().Add(choreInterval)
	p, err := s.beginPass()
	if err != nil {
		report.Request, report.Error = l.request.ID, err.Error()
		s.publish(report)
		return
	}
	err = p.Run(ctx)
	if errors.Is(err, record.ErrStale) {
		s.wake()
		return
	}
	if p.isNew {
		s.afterRequest(ctx)
	}
	l.next = p.Now.Add(p.Next)
	_ = p.Publish(ctx, err, func() error { return nil }) // the report is written whole
	report.Status, report.Error = p.HCP.Status, ""
	if problem := cmp.Or(p.Facts.Failed, p.Facts.Refused); problem != nil {
		report.Request, report.Error = l.request.ID, problem.Message
		l.next = p.Now.Add(min(p.Next, reconcile.Recheck))
	}
	if !p.Unseen {
		report.Failure, report.AwaitsTenant, report.Notes = s.failure(), p.Facts.AwaitsTenant(), notesOf(p.Facts)
		// A pass that has only saved a step is not the last word: the next acts on it.
		if l.refreshed == l.request.ID && !p.saved && !s.keysTouched.Load() {
			report.Request = l.request.ID
		}
	}
	s.publish(report)
	if m := p.Record.Move; m != nil && m.Restore {
		failpoint.Reach("restore-" + string(m.Phase))
	}
}

// beginPass reads the directory. A new request has all that has failed tried again at once.
func (s *supervisor) beginPass() (*pass, error) {
	l := &s.loop
	hcp, err := s.dir.Hosted()
	if err != nil {
		return nil, err
	}
	hcp.Status = l.report.Status
	p := &pass{s: s, request: l.request, isNew: l.taken != l.request.ID}
	p.Pass = s.core.Begin(hcp, s, choreInterval)
	p.Applier, p.Facts.Nodeless = p, true
	if p.stored, err = s.dir.Record(); err != nil {
		return nil, err
	}
	p.Record = p.stored.Copy()

	var rechecked bool
	s.locked(func() {
		rechecked = s.rechecked[l.request.ID]
		clear(s.rechecked)
		if held := p.Record.HoldsControllers(); held != s.controllersHeld {
			s.controllersHeld = held
			s.announce()
		}
		if p.isNew {
			s.forgetFailures()
		}
	})
	if rechecked {
		s.core.Refresh(hcp.Namespace)
		l.refreshed = l.request.ID
	}
	if p.isNew {
		p.Record.Moves.Failures = 0 // whoever asks does not wait for the next try
		l.keys = keyCache{}
		err = s.changePorts(maps.Clone) // their file may be lost
	}
	return p, err
}

// afterRequest has the plane observed anew, because whoever asks may have put things right.
func (s *supervisor) afterRequest(ctx context.Context) {
	l, id := &s.loop, s.loop.request.ID
	if l.taken == "" {
		l.taken, l.refreshed = id, id // nothing is known from before
		s.wake()
		return
	}
	l.taken = id
	s.helpers.Go(func() {
		s.retryAll(ctx)
		s.probe(ctx, 1)
		s.locked(func() { s.rechecked[id] = true })
		s.wake()
	})
}

func notesOf(f conditions.Facts) (notes []string) {
	for _, refusal := range f.Refusals() {
		notes = append(notes, refusal.Message)
	}
	if c := f.Certificates; c.State != nil {
		for _, trouble := range c.State.Troubles(c.Annotations) {
			notes = append(notes, trouble.Message)
		}
	}
	return notes
}

func (s *supervisor) publish(report layout.Report) {
	if equality.Semantic.DeepEqual(report, s.loop.report) {
		return
	}
	if report.Error != "" && report.Error != s.loop.report.Error {
		s.log.Error("keeping the configuration that runs", "error", report.Error)
	}
	if err := s.dir.SaveReport(report); err != nil {
		s.log.Error("cannot write the report", "error", err)
		return
	}
	s.loop.report = report
}
