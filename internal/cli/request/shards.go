package request

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/cli/etcdctl"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/load"
	"github.com/shardplane/shardplane/internal/etcd/stats"
	"github.com/shardplane/shardplane/internal/move"
	"github.com/shardplane/shardplane/internal/plane/manifest"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/support/shard"
)

// Defrag asks for a shard to be defragmented, and waits for the answer.
func (p Plane) Defrag(ctx context.Context, name string, step func(string)) (summary string, err error) {
	hcp, err := p.managedShard(ctx, name, "defragments")
	if err == nil {
		err = offline(hcp)
	}
	annotation, request := v1alpha1.DefragRequestPrefix+name, newRequest()
	if err == nil {
		err = p.ask(ctx, request, annotation)
	}
	if err != nil {
		return "", err
	}
	step("Defragmenting shard " + name + ", one member at a time")
	return p.AwaitAnswer(ctx, name, annotation, request, func(s *v1alpha1.ShardStatus) *v1alpha1.RequestStatus { return s.Defrag })
}

// Recover asks for a shard to be rebuilt, and waits for the answer.
func (p Plane) Recover(ctx context.Context, name, from string, step func(string)) (summary string, err error) {
	hcp, err := p.managedShard(ctx, name, "recovers")
	if err != nil {
		return "", err
	}
	// A request that stood until the pause ended might meet another shard than it was meant for.
	if condition(hcp, v1alpha1.ConditionProgressing).Reason == v1alpha1.ReasonPaused {
		return "", errPaused
	}
	annotation, request := v1alpha1.RecoverRequestPrefix+name, record.RecoverRequest(from, time.Now())
	if err := p.ask(ctx, request, annotation); err != nil {
		return "", err
	}
	step("Rebuilding shard " + name)
	return p.AwaitAnswer(ctx, name, annotation, request, func(s *v1alpha1.ShardStatus) *v1alpha1.RequestStatus { return s.Recover })
}

// managedShard returns the plane, or says why nothing can be asked of that shard.
func (p Plane) managedShard(ctx context.Context, name, does string) (*v1alpha1.HostedControlPlane, error) {
	hcp, err := p.Get(ctx)
	if err != nil {
		return nil, err
	}
	switch s, err := p.shard(ctx, hcp, name); {
	case hcp.Spec.Etcd.Unmanaged != nil && (err != nil || !s.Managed()):
		return nil, fmt.Errorf("shard %s is unmanaged; whoever runs it %s it", name, does)
	case err != nil:
		return nil, err
	case hcp.Spec.Hibernated:
		return nil, ErrHibernated
	case Reported(hcp, name) == nil:
		return nil, p.NotStarted(name)
	}
	return hcp, nil
}

// Etcdctl returns the way to a shard's members. It needs neither them nor the plane's reconciler to be well.
func (p Plane) Etcdctl(ctx context.Context, name string) (etcdctl.Shard, error) {
	hcp, err := p.Get(ctx)
	if err != nil {
		return etcdctl.Shard{}, err
	}
	if hcp.Spec.Etcd.Unmanaged != nil && !p.isLocal() {
		return etcdctl.Shard{}, fmt.Errorf("%w; use an etcdctl that can reach its endpoints", ErrUnmanaged)
	}
	switch s, err := p.shard(ctx, hcp, name); {
	case err != nil:
		return etcdctl.Shard{}, err
	case status.Summarize(hcp).State == status.Hibernated:
		return etcdctl.Shard{}, ErrHibernated
	case s.Managed() && offline(hcp) != nil:
		return etcdctl.Shard{}, offline(hcp)
	default:
		return p.Etcd(ctx, s)
	}
}

// LoadTarget returns the way to measure each shard that the record has.
func (p Plane) LoadTarget(ctx context.Context) (load.Target, error) {
	hcp, rec, err := p.running(ctx)
	if hcp != nil && hcp.Spec.Etcd.Unmanaged != nil && !p.isLocal() {
		err = fmt.Errorf("%w; name it with --endpoints, --cacert, --cert and --key", ErrUnmanaged)
	}
	if err != nil {
		return load.Target{}, err
	}
	target := load.Target{Prefix: stats.PrefixOf(rec.KeyPrefix), Spec: rec.Served(&hcp.Spec)}
	for _, s := range rec.Shards {
		etcd, err := p.Etcd(ctx, s.Built())
		target.Sources = append(target.Sources, load.Source{Name: s.Name, Cluster: etcd.Cluster, Err: err})
	}
	return target, nil
}

// Plan measures the move that a spec would cause. It changes nothing.
func (p Plane) Plan(ctx context.Context, file *manifest.File) (move.Forecast, error) {
	hcp, rec, err := p.running(ctx)
	if err != nil {
		return move.Forecast{}, err
	}
	forecast, err := move.Foresee(ctx, file, hcp, rec, func(s shard.Shard) (etcdcluster.Cluster, error) {
		etcd, err := p.Etcd(ctx, s)
		return etcd.Cluster, err
	}, p.isLocal())
	if errors.Is(err, move.ErrUnderWay) {
		err = fmt.Errorf("%w; ask again after %s", err, p.Arguments().Command("rollout status"))
	}
	return forecast, err
}

// running returns a plane that has data and is not stopped.
func (p Plane) running(ctx context.Context) (*v1alpha1.HostedControlPlane, *record.Record, error) {
	hcp, err := p.Get(ctx)
	if err != nil {
		return nil, nil, err
	}
	rec, err := p.Record(ctx)
	switch {
	case errors.Is(err, ErrNoRecord) || err == nil && rec.Owner.Name != hcp.Name:
		err = p.NotStarted(shard.Default)
	case err == nil && status.Summarize(hcp).State == status.Hibernated:
		err = ErrHibernated
	}
	return hcp, rec, cmp.Or(err, offline(hcp))
}
