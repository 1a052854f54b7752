package simulation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/admin"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/apiserver/guest"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/shard"
)

// template is how an instance is configured.
type template struct {
	hash, stamp, keys string
	version           string
}

// deployment runs an apiserver or a controller. A new instance starts beside the old one.
type deployment struct {
	program   string
	layout    int
	template  template
	ring      encryption.Keyring
	wanted    bool
	instances []*instance
	// sets are the shards that an apiserver is given.
	sets []*set
}

type instance struct {
	observed.Instance
	stamp string
	ring  encryption.Keyring
	// known has the history of each shard that it has read.
	known map[*set]*cluster
	// excused is true for a controller that was let run beside a rebuild.
	excused bool
}

// actOn lets a deployment take one step by itself.
func (w *world) actOn(d *deployment) {
	wanted := d.wanted && (d.program == kubebin.APIServer || !w.controllersStopped)
	current := slices.IndexFunc(d.instances, func(i *instance) bool { return i.stamp == d.template.stamp && !i.Stopping })
	surplus := slices.IndexFunc(d.instances, func(i *instance) bool { return !wanted || i.stamp != d.template.stamp })
	switch ended := slices.IndexFunc(d.instances, func(i *instance) bool { return i.Stopping }); {
	case ended >= 0:
		d.instances = slices.Delete(d.instances, ended, ended+1)
	case wanted && current < 0:
		id := w.newID()
		d.instances = append(d.instances, &instance{stamp: d.template.stamp, ring: d.ring, Instance: observed.Instance{
			Name: d.program + "-" + id, ID: id, Program: d.program, ServerSet: d.layout, Version: d.template.version, Keys: d.template.keys,
		}})
	case wanted && !d.instances[current].Ready:
		if !w.start(d, d.instances[current]) {
			return
		}
	case surplus >= 0:
		d.instances[surplus].Stopping = true
	default:
		return
	}
	w.wake()
}

// start has an apiserver read every shard, and a controller read from an apiserver.
func (w *world) start(d *deployment, i *instance) bool {
	known := map[*set]*cluster{}
	for _, s := range d.sets {
		serving := s.serving()
		if len(serving) == 0 || s.built() == nil || s.built().Phase == record.Founding {
			return false
		}
		known[s] = serving[0]
	}
	if d.program != kubebin.APIServer {
		servers := w.routed()
		if len(servers) == 0 {
			return false
		}
		known = maps.Clone(servers[w.IntN(len(servers))].known)
	}
	i.known, i.Ready, i.Started, i.Since = known, true, true, time.Now()
	return true
}

// routed are the apiservers that clients reach.
func (w *world) routed() (ready []*instance) {
	if d := w.deployment(kubebin.APIServer, w.route); d != nil {
		for _, i := range d.instances {
			if i.Ready {
				ready = append(ready, i)
			}
		}
	}
	return ready
}

func (w *world) deployment(program string, layout int) *deployment {
	for _, d := range w.deployments {
		if d.program == program && d.layout == layout {
			return d
		}
	}
	return nil
}

// reconnect lets each apiserver find the history that serves, in its own time.
func (w *world) reconnect(d *deployment) {
	for _, i := range d.instances {
		for _, s := range d.sets {
			if serving := s.serving(); i.Ready && len(serving) == 1 && i.known[s] != serving[0] && w.IntN(3) == 0 {
				i.known[s] = serving[0]
			}
		}
	}
}

// api is the reconcile.API of one apiserver.
type api struct {
	*process
	server *instance
}

func (a api) RewriteSecrets(ctx context.Context) error {
	if err := a.call(ctx, "rewrite", ""); err != nil {
		return err
	}
	a.secretKeys = map[string]bool{a.server.ring.Keys[0].Name: true}
	return a.reply()
}

func (a api) CachesCurrent(ctx context.Context, rec *record.Record, name string) (bool, error) {
	if err := a.call(ctx, "read caches", name); err != nil {
		return false, err
	}
	known := a.server.known[a.setOf(rec.Shard(name).Built())]
	return known != nil && known.identity.Incarnation.StartRevision >= rec.Shard(name).Incarnation.StartRevision, nil
}

func (a api) ReadKinds(ctx context.Context, rec *record.Record, name string) error {
	if err := a.call(ctx, "read kinds", name); err != nil {
		return err
	}
	if s := a.setOf(rec.Shard(name).Built()); s == nil || !slices.Contains(s.serving(), a.server.known[s]) {
		return errors.New("timed out")
	}
	return nil
}

// The hosted API takes all that it is given, and the controllers lead at once.

func (api) IsolateShards(context.Context, []shard.Shard) error                       { return nil }
func (api) BindAdmins(context.Context) error                                         { return nil }
func (api) ApplyAddOns(context.Context, guest.Input) ([]v1alpha1.AddOnStatus, error) { return nil, nil }
func (api) AddOnHealth(context.Context) (guest.Health, error)                        { return guest.Health{}, nil }
func (api) Publish(context.Context, []byte, []byte) error                            { return nil }
func (api) MinorVersion(context.Context) (string, error)                             { return "", nil }
func (api) HasNames(context.Context, []string) bool                                  { return true }
func (api) Unreachable(context.Context, *plane.Plane) ([]string, error)              { return nil, nil }
func (api) Unmatched(context.Context, []string) (_, _ []string, _ error)             { return nil, nil, nil }
func (api) Lease(context.Context, string) (admin.Lease, error) {
	return admin.Lease{Renewed: time.Now().Add(time.Millisecond), Term: 15 * time.Second}, nil
}
func (api) LeaseRefusal(context.Context, string) string { return "" }
func (api) HasDefaultAccount(context.Context) bool      { return true }
func (api) Close()                                      {}
