package local

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardplane/shardplane/internal/local/layout"
)

const (
	reportPoll = 10 * time.Millisecond
	// patience is how long a step may take before the user is told what it waits for.
	patience = 15 * time.Second
)

// await follows the supervisor's reports until the plane serves its spec. It starts a supervisor if there is none.
func (l *launch) await(ctx context.Context) error {
	var last pending
	explained := time.Now()
	show := func(report layout.Report) (done bool, _ error) {
		now := pending{detail: "the supervisor has not answered; its log is " + l.dir.Log(layout.Supervisor)}
		if report.Request == l.request.ID {
			var err error
			if now, err = pendingIn(report); err != nil || now == (pending{}) {
				return true, err
			}
		}
		if now.step != "" && now.step != last.step {
			l.progress.Step(now.step)
			explained = time.Now()
		}
		l.progress.Bar(now.done, now.total)
		if time.Since(explained) > patience {
			l.progress.Note("  still waiting: " + now.detail)
			explained = time.Now()
		}
		last = now
		return false, nil
	}
	err := l.poll(ctx, show)
	if errors.Is(err, errSupervisorEnded) && !l.started {
		if err = l.startSupervisor(ctx); err == nil {
			err = l.poll(ctx, show)
		}
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w before the plane was ready: %s; the logs are in %s", context.Cause(ctx), last.detail, l.dir.Logs())
	}
	return err
}

var errSupervisorEnded = errors.New("the supervisor ended")

// poll reads the report until done, for as long as the supervisor runs and acts on the request.
func (l *launch) poll(ctx context.Context, done func(layout.Report) (bool, error)) error {
	for {
		// In this order, so that the report has the last words of a supervisor that has ended.
		running, report := l.dir.Slot(layout.Supervisor).Running(), l.dir.Report()
		switch {
		case report.Request == l.request.ID && report.Error != "":
			return errors.New(report.Error)
		case !running:
			return fmt.Errorf("%w; its log is %s", errSupervisorEnded, l.dir.Log(layout.Supervisor))
		}
		if ok, err := done(report); ok {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(reportPoll):
		}
	}
}
