package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/guest"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

func (d *desired) command(program string) *exec.Cmd {
	return exec.Command(d.release.Programs[program], d.Flags(program)...)
}

// twoServers reports whether the plane's address may lead to an apiserver that is on its way out.
// After a restore, that one has other data, and what is written to it is not kept.
func (d *desired) twoServers() bool {
	return d.Record.Move.In(v1alpha1.MoveSwitching, v1alpha1.MoveFinishing)
}

// apiServerRole runs kube-apiserver.
type apiServerRole struct{ s *supervisor }

// wanted is false once the mover has sent the traffic on, which the record learns a moment later.
func (apiServerRole) wanted(want *desired) bool { return want.Dir.Route().Layout <= want.Record.Layout }

func (r apiServerRole) prepare(ctx context.Context, want *desired) (*exec.Cmd, error) {
	if err := r.s.markFormed(ctx, want); err != nil {
		return nil, err
	}
	if want.Quiesced() {
		return nil, errors.New("the plane is quiesced")
	}
	err := checkShards(ctx, want)
	if errors.Is(err, etcdcluster.ErrWrongShard) {
		return nil, hopeless{fmt.Errorf("%w; put the shard's own volumes back in %s", err, want.Dir)}
	}
	return want.command(kubebin.APIServer), err
}

// markFormed ends the founding of shards, on disk, once all their founders serve.
func (s *supervisor) markFormed(ctx context.Context, want *desired) error {
	var formed []shard.Shard
	for _, sh := range want.ManagedShards() {
		if want.Record.Shard(sh.Name).Phase != record.Founding {
			continue
		}
		cluster, err := want.Cluster(sh)
		if err != nil {
			return err
		}
		if state := cluster.Observe(ctx); !state.AllHealthy() {
			return fmt.Errorf("shard %s is being founded: %s", sh.Name, state.Problems())
		}
		formed = append(formed, sh)
	}
	if len(formed) == 0 {
		return nil
	}
	if err := s.amend(ctx, func(p *layout.Plane) error {
		for _, sh := range formed {
			if built := p.Built(sh); built != nil && built.Phase == record.Founding {
				built.Phase = record.Formed
			}
		}
		return nil
	}); err != nil {
		return hopeless{err}
	}
	return nil
}

// checkShards returns nil when an apiserver can start, which it cannot while any shard is away.
func checkShards(ctx context.Context, want *desired) error {
	for _, s := range want.Shards {
		if err := want.CheckServing(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (r apiServerRole) settle(ctx context.Context, want *desired) error {
	if err := want.Probe(ctx, kubebin.APIServer); err != nil || want.Record.Layout != r.s.want().Record.Layout {
		return err
	}
	return ensureGuestObjects(ctx, want)
}

func ensureGuestObjects(ctx context.Context, want *desired) error {
	api, err := want.API()
	if err != nil {
		return err
	}
	return guest.IsolateShards(ctx, api.FlowcontrolV1(), want.Shards)
}

// restoreGuestObjects undoes what users did to them since the apiserver started.
func (s *supervisor) restoreGuestObjects(ctx context.Context, want *desired) {
	if !s.look(s.apiServer()).Ready {
		return
	}
	if err := ensureGuestObjects(ctx, want); err != nil && ctx.Err() == nil {
		s.log.Warn("cannot check the plane's own API objects", "error", err)
	}
}

// controllerRole runs kube-controller-manager or kube-scheduler.
type controllerRole struct{ name string }

func (controllerRole) wanted(want *desired) bool { return !want.Record.HoldsControllers() }

// prepare gives up the Lease of the last process, which has ended. The next would otherwise stand
// idle until it expires. On an etcd that is not ours, the holder may be someone else's process.
func (r controllerRole) prepare(ctx context.Context, want *desired) (*exec.Cmd, error) {
	if api, err := want.API(); err == nil && want.Managed() {
		// A failure costs only the wait, and a new plane has no Lease.
		_, _ = api.CoordinationV1().Leases(metav1.NamespaceSystem).Patch(ctx, r.name,
			types.MergePatchType, []byte(`{"spec":{"holderIdentity":""}}`), metav1.PatchOptions{})
	}
	return want.command(r.name), nil
}

func (r controllerRole) settle(ctx context.Context, want *desired) error {
	return want.CheckController(ctx, r.name)
}

// quiesce ends the Kubernetes programs. The apiserver does not start again, and the others wait for it.
func (s *supervisor) quiesce() {
	s.update(func() {
		for _, u := range s.programs() {
			if u.run != nil {
				s.end(u, "once the plane is no longer quiesced")
			}
		}
	})
}

// updatePrograms restarts the outdated Kubernetes programs, each after what it depends on.
func (s *supervisor) updatePrograms(ctx context.Context) {
	for s.pause(ctx, tick) {
		s.stopControllers(ctx)
		if want := s.want(); want.Record.Move.Undecided() {
			continue
		} else if want.Quiesced() {
			s.quiesce()
			continue
		}
		server := s.apiServer()
		apiServer := s.look(server)
		if apiServer.Ready && !apiServer.Outdated {
			for _, u := range s.controllers {
				s.restart(u)
			}
		}
		if !apiServer.Outdated || slices.ContainsFunc(s.servingManagers(), (*shardManager).unsettled) {
			continue
		}
		if err := checkShards(ctx, s.want()); err != nil {
			s.update(func() { server.waiting = "kube-apiserver could not start again yet: " + err.Error() })
			continue
		}
		s.restart(server)
	}
}
