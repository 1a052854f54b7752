package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/move"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/jobs"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/shard"
)

// moveTask is the move.Host of a plane as a pass left it.
type moveTask struct {
	*Reconciler
	runtime        Runtime
	plane          *plane.Plane
	specGeneration int64
	// unsettled is what keeps a move from beginning.
	unsettled string
}

func (p *Pass) moveTask(snapshot *plane.Plane) moveTask {
	return moveTask{Reconciler: p.Reconciler, runtime: p.runtime, plane: snapshot, specGeneration: p.HCP.Generation}
}

// advance is the job that takes the plane's move, or its restore in place, a step further.
func (t moveTask) advance(ctx context.Context, previous move.Report) (move.Report, time.Duration) {
	if _, err := t.reread(ctx); err != nil {
		return previous, t.Pace.Changing
	}
	report, err := move.Advance(ctx, t.plane, t.specGeneration, t)
	switch {
	case report.Blocked != "":
		return report, recheckBlocked
	case t.plane.Record.Move == nil:
		return report, t.Pace.Failing
	case err != nil:
		return report, max(t.Pace.Changing, time.Second)
	}
	return report, t.Pace.Step
}

// endTrail is the job that lets the router go.
func (t moveTask) endTrail(ctx context.Context, _ move.Report) (move.Report, time.Duration) {
	report := move.Report{Subject: move.Subject{Stage: t.plane.Record.Stage()}}
	err := move.EndTrail(ctx, t.plane, t)
	if err == nil {
		err = t.runtime.Update(ctx, func(rec *record.Record) error {
			if err := t.check(rec); err != nil {
				return err
			}
			rec.Moves.Trail = false
			return nil
		})
	}
	if err != nil {
		report.Waiting = err.Error()
	}
	return report, t.Pace.Failing
}

// halt returns the job for a move whose plane's spec is not acted on.
func (t moveTask) halt(why string) jobs.Job[move.Report] {
	return func(ctx context.Context, _ move.Report) (report move.Report, _ time.Duration) {
		rec, err := t.reread(ctx)
		if err != nil {
			return report, t.Pace.Changing
		}
		if rec.Move.Committed && !rec.Move.Live() {
			// The pass that would have sent the clients on applies nothing.
			err = t.runtime.Route(ctx, rec)
		}
		if err := errors.Join(err, move.Halt(ctx, rec, why, t)); err != nil {
			report.Waiting = err.Error()
		} else if rec.Move.Live() && rec.Move.Committed {
			return report, t.Pace.Failing // a destination in memory may start empty, and must then be opened again
		} else if rec.Move.Committed && rec.Move.Controllers == "" || rec.Move.Live() && !rec.Move.Undecided() {
			return report, 0
		}
		return report, t.Pace.Changing
	}
}

func (t moveTask) reread(ctx context.Context) (*record.Record, error) {
	rec, err := t.runtime.Record(ctx)
	if err != nil {
		return nil, err
	}
	return rec, t.check(rec)
}

// check returns record.ErrStale unless rec is at the stage that the task was made for.
func (t moveTask) check(rec *record.Record) error {
	if was := t.plane.Record; rec.Owner != was.Owner || rec.ID != was.ID || rec.Stage() != was.Stage() {
		return record.ErrStale
	}
	return nil
}

func (t moveTask) Store() credentials.Store { return t.runtime.Secrets() }

func (t moveTask) Cluster(s shard.Shard) (etcdcluster.Cluster, error) {
	etcd, err := t.runtime.Etcd(context.Background(), s)
	if err != nil {
		return etcdcluster.Cluster{}, err
	}
	return etcd.Direct(), nil
}

func (t moveTask) Observe(ctx context.Context, s shard.Shard) (etcdcluster.State, error) {
	etcd, err := t.runtime.Etcd(ctx, s)
	if err != nil {
		return nil, err
	}
	return etcd.Observe(ctx), nil
}

// Busy also counts the fleet's other moves.
func (t moveTask) Busy(ctx context.Context) (string, error) {
	if full, err := t.Moves.Full(ctx, time.Now()); err != nil || full {
		return "as many planes are moving as the operator's --max-moves allows", err
	}
	return t.unsettled, nil
}

// Update holds a place among the fleet's moves from a move's first step until its verdict.
func (t moveTask) Update(ctx context.Context, change func(*record.Record)) error {
	key, begins := jobs.Key{Namespace: t.plane.Namespace}, t.plane.Record.Move == nil
	var acquired, decided bool
	err := t.runtime.Update(ctx, func(rec *record.Record) (err error) {
		if err := t.check(rec); err != nil {
			return err
		}
		if begins {
			if acquired, err = t.Moves.TryAcquire(ctx, key, time.Now()); !acquired {
				return cmp.Or(err, record.ErrStale)
			}
		}
		change(rec)
		decided = !rec.Move.Undecided()
		return nil
	})
	if err == nil && decided || err != nil && acquired {
		t.Moves.Release(key)
	}
	return err
}

func (t moveTask) Unrouted(ctx context.Context) (string, error) {
	programs, err := t.runtime.Programs(ctx, t.plane.Record, Live)
	for _, server := range programs.Of(kubebin.APIServer) {
		if !server.Routed {
			return server.Name, err
		}
	}
	return "", err
}

func (t moveTask) Routers(ctx context.Context) (routers []move.Router, _ error) {
	programs, err := t.runtime.Programs(ctx, t.plane.Record, Cached)
	for _, server := range programs.Of(kubebin.APIServer) {
		if !server.Serves() {
			continue
		}
		status, failure := t.runtime.Router(ctx, server)
		r := move.Router{Server: server.Name, Status: status}
		if failure != nil {
			r.Silence = failure.Error()
		} else if r.Layout != t.plane.Record.Moves.Layout || r.Unreached != "" {
			err = errors.Join(err, t.runtime.Hurry(ctx, server))
		}
		routers = append(routers, r)
	}
	return routers, err
}

func (t moveTask) StopServers(ctx context.Context) (string, error) {
	return t.runtime.StopServers(ctx, t.plane.Record.Move)
}

func (t moveTask) Discard(ctx context.Context, shards []shard.Shard) (string, error) {
	return t.runtime.Discard(ctx, shards)
}

// Unready goes by the instances, because clients may be sent to another layout's.
func (t moveTask) Unready(ctx context.Context, serverSet int) (string, error) {
	programs, err := t.runtime.Programs(ctx, t.plane.Record, Live)
	servers := programs.Servers(serverSet)
	switch {
	case err != nil || slices.ContainsFunc(servers, observed.Instance.Serves):
		return "", err
	case len(servers) == 0:
		return "no new " + kubebin.APIServer + " has been made", nil
	}
	return servers[0].Name + " " + cmp.Or(servers[0].Trouble, "is not ready"), nil
}
