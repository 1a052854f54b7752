package request

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/utils/ptr"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
)

// Status returns the plane's conditions, and what its members say now. It returns within a few seconds whatever their state.
func (p Plane) Status(ctx context.Context) (*status.Plane, error) {
	hcp, err := p.Get(ctx)
	if err != nil {
		return nil, err
	}
	told := hcp.Status
	// One that the status lacks was never made: the members there may be another plane's.
	shards := slices.DeleteFunc(p.shards(ctx, hcp), func(s record.Shard) bool { return Reported(hcp, s.Name) == nil })
	view := &status.Plane{
		Name:         hcp.Name,
		Namespace:    hcp.Namespace,
		Version:      told.Version,
		Endpoint:     told.Endpoint,
		Conditions:   told.Conditions,
		Shards:       make([]status.Shard, len(shards)),
		Move:         told.Move,
		Backups:      told.Backups,
		Restore:      told.Restore,
		Certificates: told.Certificates,
		Encryption:   told.Encryption,
		Upgrade:      ptr.Deref(told.Upgrade, v1alpha1.UpgradeStatus{}),
	}
	if local, is := p.Target.(Local); is {
		view.Processes = local.Processes()
	}
	var asked sync.WaitGroup
	for i, s := range shards {
		asked.Go(func() { view.Shards[i] = p.observe(ctx, s, *Reported(hcp, s.Name), view.Processes) })
	}
	asked.Wait()
	view.Conditions = conditions.Corrected(view.Conditions, view.Shards)
	return view, context.Cause(ctx)
}

// observe asks the members. Where it cannot, what the status has told stands in.
func (p Plane) observe(ctx context.Context, built record.Shard, told v1alpha1.ShardStatus, processes []status.Process) status.Shard {
	s := built.Built()
	view := status.ShardOf(s, nil)
	view.Available, view.Problem = told.Available, told.Message
	switch etcd, err := p.Etcd(ctx, s); {
	case errors.Is(err, ErrUnmanaged):
	case err != nil:
		view.Problem = strings.TrimPrefix(fmt.Sprintf("%s; its members were not asked: %v", told.Message, err), "; ")
	case !s.Managed():
		view.Available, view.Problem = true, ""
		if err := etcd.CheckServing(ctx, nil); err != nil {
			view.Available, view.Problem = false, err.Error()
		}
	default:
		state := etcd.Observe(ctx)
		view = p.describe(built, state, processes)
		if !state.AllHealthy() && len(state.Healthy()) == int(told.HealthyReplicas) {
			view.Problem = cmp.Or(told.Message, view.Problem) // that has the cause
		}
	}
	view.Kinds, view.Rollout, view.Healing = built.Kinds, told.Rollout, told.Healing
	view.Unmatched = told.Unmatched
	return view
}

func (p Plane) describe(built record.Shard, state etcdcluster.State, processes []status.Process) status.Shard {
	local, isLocal := p.Target.(Local)
	pids := map[string]int{}
	for _, process := range processes {
		pids[process.Name] = process.PID
	}
	for i, m := range state {
		switch {
		case m.Healthy:
		case !built.HasMember(i):
			state[i].Problem = "is leaving"
		case isLocal && pids[m.Name] == 0:
			state[i].Problem = "is not running"
		}
	}
	view := status.ShardOf(built.Built(), state)
	if isLocal {
		for i, m := range view.Members {
			view.Members[i].PID, view.Members[i].DataDir = pids[m.Name], local.DataDir(built.Built(), m.Name)
		}
	}
	return view
}
