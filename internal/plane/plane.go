// Package plane joins a spec and its record into the one description that both runtimes, pods and
// processes, build from. It is pure.
package plane

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/runbook"
	"github.com/shardplane/shardplane/support/shard"
)

// Plane is a valid spec that agrees with its record.
type Plane struct {
	Name      string
	Namespace string
	// Target names the plane in the commands that messages suggest.
	Target runbook.Target
	// DesiredSpec is the spec as it was written, and Spec the same with the shards that the record has.
	Spec, DesiredSpec *v1alpha1.HostedControlPlaneSpec
	Record            *record.Record
	// Shards has the default shard first, each with the members, volumes and quota of the record.
	Shards []shard.Shard
	// DesiredShards has the same shards as the spec wants them.
	DesiredShards []record.Desired
	TLS           TLS
	Defrag        Defrag
	// Routed is true when the apiservers are to reach the shards through the router.
	Routed bool
	// Local is true for a plane of processes, which has no Konnectivity and no relay.
	Local bool
}

// Defrag says how often members are checked, and which are then defragmented.
type Defrag struct {
	Interval   time.Duration
	Thresholds defrag.Thresholds
}

// Resolve returns the plane that hcp describes, or every reason why it cannot be run on rec's data.
func Resolve(hcp *v1alpha1.HostedControlPlane, rec *record.Record) (*Plane, field.ErrorList) {
	spec := &hcp.Spec
	errs := slices.Concat(Check(spec), rec.Conflicts(spec))
	if len(errs) == 0 {
		errs = append(checkServed(spec, "the plane's version", rec.Versions().APIServers), checkStillInMemory(spec, rec)...)
	}
	if len(errs) > 0 {
		return nil, errs
	}
	tls, _ := resolveTLS(spec) // Check has reported its errors
	p := &Plane{
		Name:        hcp.Name,
		Namespace:   cmp.Or(hcp.Namespace, "default"),
		DesiredSpec: spec,
		TLS:         tls,
		Defrag:      resolveDefrag(spec.Etcd.Managed),
	}
	p.Target = runbook.InCluster(p.Namespace, p.Name)
	return p.Under(rec), nil
}

// Under returns the plane with the layout of rec.
func (p *Plane) Under(rec *record.Record) *Plane {
	next := *p
	next.Record, next.Spec = rec, rec.Served(p.DesiredSpec)
	next.DesiredShards = record.DesiredBy(next.Spec)
	if managed := next.Spec.Etcd.Managed; managed != nil && next.DesiredShards[0].Managed() {
		for i, entry := range managed.Shards {
			desired := &next.DesiredShards[i+1]
			desired.Shard = desired.Keeping(rec.Shard(entry.Name).Built().Storage, entry)
		}
		// In the record's order, so that no edit of another shard changes an apiserver's flags.
		position := func(s record.Desired) int {
			return slices.IndexFunc(rec.Shards, func(built record.Shard) bool { return built.Name == s.Name })
		}
		slices.SortFunc(next.DesiredShards, func(a, b record.Desired) int { return cmp.Compare(position(a), position(b)) })
	}
	next.Reshape()
	next.Routed = next.WantsRouter() || rec.Moves.NeedRouter()
	return &next
}

// WantsRouter reports whether the plane has the router by its spec, and not only for a move.
func (p *Plane) WantsRouter() bool {
	return WantsRouter(p.Spec, p.Shards) || p.Spec != p.DesiredSpec && shard.RoutesCustom(shard.FromSpec(p.DesiredSpec))
}

// WantsRouter reports whether a spec calls for the router, under a layout of these shards.
func WantsRouter(spec *v1alpha1.HostedControlPlaneSpec, shards []shard.Shard) bool {
	return spec.Etcd.Router == v1alpha1.RouterAlways || shard.RoutesCustom(shards)
}

// Awaits reports whether an apiserver starts only once the shard serves.
func (p *Plane) Awaits(s shard.Shard) bool { return !p.Routed || !record.Optional(s.Kinds()) }

// Other returns the plane as it is on the other side of a move's commit.
func (p *Plane) Other() *Plane { return p.Under(p.Record.Other()) }

// Standby returns the generations that run beside those that serve: a move's destinations until its
// commit, and then the sources that it has emptied.
func (p *Plane) Standby() []shard.Shard {
	if p.Record.Move == nil || p.Record.Move.In(v1alpha1.MoveRetiring) {
		return nil
	}
	return slices.DeleteFunc(p.Other().Shards, func(s shard.Shard) bool {
		return p.Record.Now().Has(record.Place{Name: s.Name, Generation: s.Generation})
	})
}

// Running returns every managed generation that is to run.
func (p *Plane) Running() []shard.Shard { return slices.Concat(p.ManagedShards(), p.Standby()) }

// Built returns a generation's part of the record.
func (p *Plane) Built(s shard.Shard) *record.Shard { return p.Record.Generation(s.Name, s.Generation) }

// MoveRate is the limit of a move's copy in bytes per second, or zero.
func (p *Plane) MoveRate() int64 {
	if m := p.DesiredSpec.Etcd.Managed; m != nil && m.Moves.BytesPerSecond != nil {
		return m.Moves.BytesPerSecond.Value()
	}
	return 0
}

// Reshape brings Shards up to date after a change to the record.
func (p *Plane) Reshape() {
	p.Shards = make([]shard.Shard, len(p.DesiredShards))
	for i, desired := range p.DesiredShards {
		p.Shards[i] = p.Record.Shard(desired.Name).Actual(desired)
	}
}

// Desired returns the named shard as the spec wants it.
func (p *Plane) Desired(name string) record.Desired {
	return p.DesiredShards[slices.IndexFunc(p.DesiredShards, func(s record.Desired) bool { return s.Name == name })]
}

// Replicas is the number of each controller, of Konnectivity's servers and of relays.
func (p *Plane) Replicas() int32 { return shard.Replicas(p.Spec.ControllerAvailabilityPolicy) }

// APIServers is the number of apiservers.
func (p *Plane) APIServers() int32 { return APIServers(p.Spec) }

// APIServers is the number of apiservers that a spec asks for.
func APIServers(spec *v1alpha1.HostedControlPlaneSpec) int32 {
	if own := spec.Components.KubeAPIServer; own != nil && own.Replicas != nil {
		return *own.Replicas
	}
	return shard.Replicas(spec.ControllerAvailabilityPolicy)
}

// EtcdVersion is the version that managed members are to run.
func (p *Plane) EtcdVersion() string {
	if m := p.Spec.Etcd.Managed; m != nil && m.Version != "" {
		return m.Version
	}
	return p.Record.EtcdVersion
}

// Upgrading reports whether an upgrade is under way, or is wanted and has yet to begin.
func (p *Plane) Upgrading() bool {
	return p.Record.Upgrading() || p.Spec.Version != "" && p.Spec.Version != p.Record.Version
}

// Managed reports whether Shardplane runs the plane's etcd.
func (p *Plane) Managed() bool { return p.Shards[0].Managed() }

// ManagedShards returns all the shards, or none when someone else runs them.
func (p *Plane) ManagedShards() []shard.Shard {
	if !p.Managed() {
		return nil
	}
	return p.Shards
}

// Identity returns what a managed shard's etcd must say that it is.
func (p *Plane) Identity(s shard.Shard) record.Identity {
	return p.Record.Identity(p.Built(s))
}

func resolveDefrag(managed *v1alpha1.ManagedEtcdSpec) Defrag {
	d := Defrag{Interval: defrag.DefaultInterval, Thresholds: defrag.DefaultThresholds}
	if managed == nil {
		return d
	}
	if v := managed.Defrag.Interval; v != nil {
		d.Interval = v.Duration
	}
	if v := managed.Defrag.MinSize; v != nil {
		d.Thresholds.MinBytes = v.Value()
	}
	if v := managed.Defrag.MinFreePercent; v != nil {
		d.Thresholds.MinFreePercent = int(*v)
	}
	return d
}
