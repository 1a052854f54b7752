package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/credentials/rotate"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/runbook"
	"github.com/shardplane/shardplane/internal/plane/status"
)

const (
	reportPoll = 10 * time.Millisecond
	// troublePoll is slower, because looking at a plane that runs takes a connection to each process.
	troublePoll = 500 * time.Millisecond
	// patience is how long a step may take before the user is told what it waits for.
	patience = 15 * time.Second
)

// pending is why the plane does not serve its spec yet.
type pending struct {
	step, detail string
	done, total  int64
}

// await follows the supervisor's reports, and starts one if there is none.
func (l *launch) await(ctx context.Context) (*layout.Plane, error) {
	var last pending
	explained := time.Now()
	for {
		// In this order, so that the report has the last words of a supervisor that has ended.
		running, report := l.dir.Slot(layout.Supervisor).Running(), l.dir.Report()
		answered, pause := report.Request == l.request.ID, reportPoll
		now := pending{detail: "the supervisor has not answered; its log is " + l.dir.Log(layout.Supervisor)}
		var err error
		switch {
		case answered && report.Error != "":
			err = errors.New(report.Error)
		case !running && l.started:
			err = fmt.Errorf("the supervisor ended; its log is %s", l.dir.Log(layout.Supervisor))
		case !running:
			err = l.startSupervisor(ctx)
		case answered:
			now, err = pendingIn(report)
		}
		if err == nil && now == (pending{}) {
			var p *layout.Plane
			if p, now.detail, err = l.confirm(ctx); err == nil && now.detail == "" {
				return p, nil
			}
			now.step, pause = "Waiting for the plane to recover", troublePoll
		}
		if err != nil {
			return nil, err
		}

		if now.step != "" && now.step != last.step {
			l.progress.Step(now.step)
			explained = time.Now()
		}
		if l.progress.Bar(now.done, now.total); time.Since(explained) > patience {
			l.progress.Note("  still waiting: " + now.detail)
			explained = time.Now()
		}
		if ctx.Err() == nil || last.detail == "" { // else the detail may be about the interruption
			last = now
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("%w before the plane was ready: %s; the logs are in %s", context.Cause(ctx), last.detail, l.dir.Logs())
		case <-time.After(pause):
		}
	}
}

// pendingIn returns the first process that is not done, or the failure of any.
func pendingIn(report layout.Report) (pending, error) {
	if r := report.Restore; r.Phase == v1alpha1.RequestRunning && r.Request != "" {
		return pending{step: status.RestoreStep(r), detail: r.Message}, nil // it may cure the failures below
	}
	for _, p := range report.Processes {
		if p.Failure != "" {
			return pending{}, errors.New(p.Failure)
		}
	}
	for _, s := range report.Shards {
		if s.Refusal != "" {
			return pending{}, refusedError{"RolloutStalled", "shard " + s.Name + ": " + s.Refusal}
		}
		if s.Healing.NeedsIntervention() {
			return pending{}, errors.New(runbook.Link(string(s.Healing.Reason), "shard "+s.Name+": "+s.Healing.Message))
		}
	}
	if m := report.Move; status.Moving(m) && m.Phase == v1alpha1.MoveBlocked {
		return pending{}, refusedError{v1alpha1.ReasonMoveBlocked, status.DescribeMove(m)}
	} else if status.Moving(m) && m.Phase != v1alpha1.MoveWaiting {
		return moving(m), nil
	}
	if len(report.Processes) == 0 {
		return pending{detail: "the supervisor is starting"}, nil
	}
	var steps, details []string
	for _, s := range report.Shards {
		if s.Change != "" {
			steps, details = append(steps, s.Change), append(details, "shard "+s.Name+": "+shardDetail(report, s))
		}
		if s.Healing.UnderWay() {
			steps, details = append(steps, "Healing shard "+s.Name), append(details, "shard "+s.Name+": "+s.Healing.Message)
		}
	}
	if len(steps) > 0 {
		return pending{step: join(steps...), detail: join(details...)}, nil
	}
	i := slices.IndexFunc(report.Processes, func(p layout.ProcessReport) bool { return !p.Ready || p.Outdated })
	if authorities := rotating(report); len(authorities) > 0 {
		detail := rotate.Describe(authorities)
		if i >= 0 {
			detail = join(detail, report.Processes[i].Waiting)
		}
		return pending{step: "Rotating authorities", detail: detail}, nil
	}
	if i < 0 && status.Moving(report.Move) {
		return moving(report.Move), nil
	}
	if r := report.Restore; i < 0 && r.Phase == v1alpha1.RequestRunning {
		return pending{step: status.RestoreStep(r), detail: r.Message}, nil
	}
	if i < 0 {
		return pendingInAPI(report), nil
	}
	p, verb, what := report.Processes[i], "Starting ", "etcd"
	switch p.Name {
	case kubebin.APIServer:
		what = p.Name
	case kubebin.ControllerManager, kubebin.Scheduler:
		what = kubebin.ControllerManager + " and " + kubebin.Scheduler
	}
	if p.Outdated || p.Restarting {
		verb = "Restarting "
	}
	detail := cmp.Or(p.Waiting, p.Name+" is not ready")
	if i := slices.IndexFunc(report.Shards, func(s layout.ShardReport) bool { return s.Name == p.Shard }); i >= 0 {
		detail = "shard " + p.Shard + ": " + shardDetail(report, report.Shards[i])
	}
	return pending{step: verb + what, detail: detail}, nil
}

// pendingInAPI is what is left once every process serves.
func pendingInAPI(report layout.Report) pending {
	switch {
	case report.Quiesced:
	case report.Upgrade.Phase != "":
		return pending{step: "Upgrading to " + report.Upgrade.To, detail: status.DescribeUpgrade(report.Upgrade)}
	case report.Encryption.Phase != "":
		return pending{step: "Rewriting Secrets", detail: encryption.Describe(report.Encryption)}
	case report.Configuring:
		return pending{detail: "the objects for workers are being applied"}
	}
	return pending{}
}

func moving(m *v1alpha1.MoveStatus) pending {
	done, total := status.MoveProgress(m)
	return pending{step: status.MoveStep(m), detail: status.DescribeMove(m), done: done, total: total}
}

// shardDetail prefers what a member waits for, because the shard as a whole then waits for that member.
func shardDetail(report layout.Report, s layout.ShardReport) string {
	for _, p := range report.Processes {
		if p.Shard == s.Name && !p.Ready {
			return cmp.Or(p.Waiting, p.Name+" is not ready")
		}
	}
	return cmp.Or(s.Waiting, "its change is under way")
}

// refusedError means that the plane does not take its spec until a person acts.
type refusedError struct{ reason, message string }

func (e refusedError) Error() string { return e.message }

// confirm looks for itself, because a process that the supervisor once saw serve may hang now.
func (l *launch) confirm(ctx context.Context) (p *layout.Plane, trouble string, err error) {
	if p, err = l.dir.Load(); err != nil {
		return nil, "", err
	}
	return p, observe(ctx, p).outage(), nil
}
