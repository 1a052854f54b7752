// Package plane joins a spec and its record into the one description that both runtimes, pods and
// processes, build from. It is pure.
package plane

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/defrag"
	"github.com/shardplane/shardplane/internal/record"
	"github.com/shardplane/shardplane/support/shard"
)

// Plane is a valid spec that agrees with its record.
type Plane struct {
	Name      string
	Namespace string
	Spec      *v1alpha1.HostedControlPlaneSpec
	Record    *record.Record
	// Shards has the default shard first, each with the members, volumes and quota of the record.
	// Wishes has the same shards as the spec wants them.
	Shards, Wishes []shard.Shard
	TLS            TLS
	Defrag         Defrag
}

// Defrag says how often members are checked, and which are then defragmented.
type Defrag struct {
	Interval   time.Duration
	Thresholds defrag.Thresholds
}

// Resolve returns the plane that hcp describes, or every reason why it cannot be run on rec's data.
func Resolve(hcp *v1alpha1.HostedControlPlane, rec *record.Record) (*Plane, field.ErrorList) {
	spec := &hcp.Spec
	if errs := slices.Concat(Check(spec), restore(spec), rec.Conflicts(spec)); len(errs) > 0 {
		return nil, errs
	}
	tls, _ := resolveTLS(spec) // Check has reported its errors
	p := &Plane{
		Name:      hcp.Name,
		Namespace: cmp.Or(hcp.Namespace, "default"),
		Spec:      spec,
		Record:    rec,
		Wishes:    shard.FromSpec(spec),
		TLS:       tls,
		Defrag:    resolveDefrag(spec.Etcd.Managed),
	}
	p.Reshape()
	return p, nil
}

// Reshape brings Shards up to date after a change to the record.
func (p *Plane) Reshape() {
	p.Shards = make([]shard.Shard, len(p.Wishes))
	for i, wish := range p.Wishes {
		p.Shards[i] = p.Record.Shard(wish.Name).Shape(wish)
	}
}

// Wish returns the named shard as the spec wants it.
func (p *Plane) Wish(name string) shard.Shard {
	return p.Wishes[slices.IndexFunc(p.Wishes, func(s shard.Shard) bool { return s.Name == name })]
}

// Replicas is the number of apiservers, and of each controller.
func (p *Plane) Replicas() int32 { return shard.Replicas(p.Spec.ControllerAvailabilityPolicy) }

// EtcdVersion is the version that managed members are to run.
func (p *Plane) EtcdVersion() string {
	if m := p.Spec.Etcd.Managed; m != nil && m.Version != "" {
		return m.Version
	}
	return p.Record.EtcdVersion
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
	return p.Record.Identity(p.Record.Shard(s.Name))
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
