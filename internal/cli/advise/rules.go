package advise

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/load"
	"github.com/shardplane/shardplane/support/shard"
)

func keepDurableKindsOnDisk(d *draft) {
	for _, s := range d.shards {
		if durable := slices.DeleteFunc(kindsOf(s), isEphemeral); inMemory(s) && len(durable) > 0 {
			s.Storage, d.changed = &v1alpha1.ShardStorage{Type: v1alpha1.PersistentVolume}, true
			s.Reasons = append(s.Reasons, "Changed from EmptyDir: nothing brings back "+strings.Join(durable, ", ")+" once memory is lost.")
		}
	}
}

func inMemory(s *Shard) bool { return s.Storage != nil && s.Storage.Type == v1alpha1.EmptyDir }

func isolateHeavyKinds(d *draft) {
	for _, k := range d.byPressure() {
		from := d.home(k.Name)
		others := func(kind string) bool { return kind != k.Name && kind != eventsAlias && kind != wholeGroup(k.Name) }
		if d.pressure(k) < 1 || from != nil && !slices.ContainsFunc(kindsOf(from), others) {
			continue
		}
		why := k.Name + ": " + limitFor(k.Name).compare(k, d.quota(from))
		switch {
		case !d.served(k.Name):
			d.note(fmt.Sprintf("%s. A shard can take it once spec.version names a Kubernetes that serves it.", why))
		case !d.isolate(k.Name, "New, for "+why+"."):
			d.note(fmt.Sprintf("%s. It needs a shard, but a plane can have only %d; merge quiet ones.", why, maxShards))
		case from != nil:
			from.Reasons = append(from.Reasons, "Changed: "+k.Name+" moves to a shard of its own.")
		}
	}
}

// isolate gives a kind a new shard, if there is room for one.
func (d *draft) isolate(kind, reason string) bool {
	s := d.add(shard.ParseKind(kind).Resource, reason)
	if s == nil {
		return false
	}
	d.move(kind, s)
	if shard.IsCustom(shard.ParseKind(kind)) {
		d.giveSize(s)
	}
	if kind != events {
		return true
	}
	cheap := s.ManagedEtcdShard
	cheap.Replicas, cheap.Storage = 1, &v1alpha1.ShardStorage{Type: v1alpha1.EmptyDir}
	if footprint(d.kinds[events]) <= maxInMemory && len(shard.Check(d.specWith(cheap))) == 0 {
		s.ManagedEtcdShard = cheap
		s.Reasons = append(s.Reasons, "One member in memory, as nothing depends on Events. A restart loses them.")
	}
	return true
}

func noteWhatCannotMove(d *draft) {
	quota, sum := d.quota(nil), d.total(nil, func(k load.Kind) bool { return !k.Routable })
	pressure := ordinary.pressure(sum, quota)
	if pressure < 1 {
		return
	}
	d.note("What cannot be routed stays in the default shard: " + ordinary.compare(sum, quota) + ".")
	for _, name := range slices.Sorted(maps.Keys(d.kinds)) {
		if k := d.kinds[name]; !k.Routable && ordinary.pressure(k, quota) >= pressure/10 {
			d.note("  " + name + ": " + figures(k))
		}
	}
}

func noteTightShards(d *draft) {
	for _, s := range append([]*Shard{nil}, d.shards...) {
		name, sizeField := shard.Default, "storage.persistentVolume.size"
		if s != nil {
			name, sizeField = s.Name, "its storage.size"
		}
		if need, quota := footprint(d.total(s, every)), float64(d.quota(s)); need >= tight*quota {
			d.note(fmt.Sprintf("Shard %s needs %s with history, and has a quota of %s; raise that, and %s with it.", name, size(need), size(quota), sizeField))
		}
	}
}

func explainKept(d *draft) {
	for _, s := range d.shards {
		if len(s.Reasons) > 0 {
			continue
		}
		sum := d.total(s, every)
		l := ordinary
		if len(slices.DeleteFunc(kindsOf(s), isEphemeral)) == 0 {
			l = ephemeral
		}
		reason := "Kept: " + l.compare(sum, d.quota(s)) + "."
		switch {
		case d.measured(s.Name).Problem != "":
			reason = "Kept as it is, since it was not measured."
		case l.pressure(sum, d.quota(s)) < 1:
			reason = "Kept, though quiet now: it still isolates its kinds, and a short window misses bursts."
		}
		s.Reasons = []string{reason}
	}
}
