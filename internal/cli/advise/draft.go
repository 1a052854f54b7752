package advise

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/load"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// draft is the layout as the rules have left it so far. A nil *Shard is the default shard.
type draft struct {
	sample *load.Sample
	// spec has Etcd.Managed, without its shards.
	spec    *v1alpha1.HostedControlPlaneSpec
	kinds   map[string]load.Kind
	shards  []*Shard
	notes   []string
	changed bool
}

func newDraft(sample *load.Sample, spec *v1alpha1.HostedControlPlaneSpec) *draft {
	d := &draft{sample: sample, spec: cmp.Or(spec.DeepCopy(), &v1alpha1.HostedControlPlaneSpec{}), kinds: map[string]load.Kind{}}
	d.spec.Etcd.Managed = cmp.Or(d.spec.Etcd.Managed, &v1alpha1.ManagedEtcdSpec{})
	for _, s := range d.spec.Etcd.Managed.Shards {
		d.shards = append(d.shards, &Shard{ManagedEtcdShard: s})
	}
	d.spec.Etcd.Managed.Shards = nil
	for _, k := range sample.Kinds {
		// A kind that is being moved is in two shards, and must count once.
		if seen, twice := d.kinds[k.Name]; !twice || footprint(k) > footprint(seen) {
			d.kinds[k.Name] = k
		}
	}
	return d
}

func (d *draft) note(line string) { d.notes = append(d.notes, line) }

func (d *draft) measured(name string) load.Shard {
	if i := slices.IndexFunc(d.sample.Shards, func(s load.Shard) bool { return s.Name == name }); i >= 0 {
		return d.sample.Shards[i]
	}
	return load.Shard{}
}

func (d *draft) figures(kind string, in *Shard) string {
	k, found := d.kinds[kind]
	switch {
	case kind == eventsAlias:
		return "stored as events"
	case !found && d.measured(in.Name).Problem != "":
		return "not measured"
	case kind == wholeGroup(kind):
		k = d.total(in, func(k load.Kind) bool { return wholeGroup(k.Name) == kind && !slices.Contains(kindsOf(in), k.Name) })
	}
	return figures(k)
}

func (d *draft) home(kind string) *Shard {
	for _, entry := range []string{kind, wholeGroup(kind)} {
		if i := slices.IndexFunc(d.shards, func(s *Shard) bool { return slices.Contains(kindsOf(s), entry) }); i >= 0 {
			return d.shards[i]
		}
	}
	return nil
}

// total adds up the kinds in a shard that count.
func (d *draft) total(in *Shard, counts func(load.Kind) bool) (sum load.Kind) {
	for _, name := range slices.Sorted(maps.Keys(d.kinds)) {
		if k := d.kinds[name]; counts(k) && d.home(name) == in {
			sum.Add(k)
		}
	}
	return sum
}

func every(load.Kind) bool { return true }

// specWith returns the plane's spec with one shard.
func (d *draft) specWith(s v1alpha1.ManagedEtcdShard) *v1alpha1.HostedControlPlaneSpec {
	spec := d.spec.DeepCopy()
	spec.Etcd.Managed.Shards = []v1alpha1.ManagedEtcdShard{s}
	return spec
}

func (d *draft) quota(s *Shard) int64 {
	if s == nil {
		if told := d.measured(shard.Default).Quota; told > 0 {
			return told
		}
		return etcdQuota
	}
	if told := d.measured(s.Name).Quota; told > 0 && inMemory(s) {
		return told // it may have kept a size that the spec does not give
	}
	return shard.FromSpec(d.specWith(s.ManagedEtcdShard))[1].QuotaBytes
}

// byPressure lists the routable kinds, the one furthest beyond its limit first.
func (d *draft) byPressure() []load.Kind {
	kinds := slices.DeleteFunc(slices.Collect(maps.Values(d.kinds)), func(k load.Kind) bool { return !k.Routable })
	slices.SortFunc(kinds, func(a, b load.Kind) int {
		return cmp.Or(cmp.Compare(d.pressure(b), d.pressure(a)), cmp.Compare(a.Name, b.Name))
	})
	return kinds
}

func (d *draft) pressure(k load.Kind) float64 {
	return limitFor(k.Name).pressure(k, d.quota(d.home(k.Name)))
}

// served reports whether the spec's version of Kubernetes lets a shard name the kind.
func (d *draft) served(kind string) bool {
	v, err := version.ParseGeneric(cmp.Or(d.spec.Version, record.DefaultVersion))
	r := shard.ParseKind(kind)
	return shard.IsCustom(r) || err == nil && shard.ServedBy(r, int(v.Minor()))
}

// add returns a new shard, or nil if the API allows no more.
func (d *draft) add(name, reason string) *Shard {
	if len(d.shards) >= maxShards {
		return nil
	}
	s := &Shard{Reasons: []string{reason}}
	name = strings.TrimRight(name[:min(len(name), maxName-len("-10"))], "-")
	s.Name, s.Replicas = name, shard.Replicas(d.spec.ControllerAvailabilityPolicy)
	for n := 2; s.Name == shard.Default || slices.ContainsFunc(d.shards, func(other *Shard) bool { return other.Name == s.Name }); n++ {
		s.Name = name + "-" + strconv.Itoa(n)
	}
	d.shards = append(d.shards, s)
	return s
}

func (d *draft) move(kind string, to *Shard) {
	if from := d.home(kind); from != nil {
		from.Resources = slices.DeleteFunc(from.Resources, func(r v1alpha1.ShardResource) bool { return r == shard.ParseKind(kind) })
	}
	to.Resources, d.changed = append(to.Resources, shard.ParseKind(kind)), true
	if kind == events && d.home(eventsAlias) != nil {
		d.move(eventsAlias, to)
	}
}

func kindsOf(s *Shard) (kinds []string) {
	for _, r := range s.Resources {
		kinds = append(kinds, schema.GroupResource{Group: r.APIGroup, Resource: r.Resource}.String())
	}
	return kinds
}
