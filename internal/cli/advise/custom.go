package advise

import (
	"fmt"
	"math"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/load"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

const customShard = "custom-resources"

func isCustom(k load.Kind) bool { return k.Routable && shard.IsCustom(shard.ParseKind(k.Name)) }

func wholeGroup(kind string) string { return record.WholeGroup(shard.ParseKind(kind).APIGroup) }

// isolateCustomGroups is for custom kinds of which none needs a shard, and which together do.
func isolateCustomGroups(d *draft) {
	custom, quota := d.total(nil, isCustom), d.quota(nil)
	if ordinary.pressure(custom, quota) < 1 {
		return
	}
	why := "custom resources together: " + ordinary.compare(custom, quota)
	s := d.add(customShard, "New, for "+why+".")
	if s == nil {
		d.note(fmt.Sprintf("The default shard has %s. They need a shard, but a plane can have only %d; merge quiet ones.", why, maxShards))
		return
	}
	for _, k := range d.byPressure() {
		if isCustom(k) && d.home(k.Name) == nil && len(s.Resources) < maxKinds {
			d.move(wholeGroup(k.Name), s)
		}
	}
	d.giveSize(s)
}

// giveSize gives a new shard twice what its kinds need, and a volume that can defragment that.
func (d *draft) giveSize(s *Shard) {
	need := footprint(d.total(s, every))
	quota := int64(min(max(math.Ceil(2*need/gibibyte), etcdQuota/gibibyte), maxQuota/gibibyte)) * gibibyte
	s.Quota = resource.NewQuantity(quota, resource.BinarySI)
	s.Storage = &v1alpha1.ShardStorage{Type: v1alpha1.PersistentVolume, Size: resource.NewQuantity(2*quota+gibibyte, resource.BinarySI)}
	s.Reasons = append(s.Reasons, fmt.Sprintf("It needs %s with history. Its volume holds the quota twice, to defragment it.", size(need)))
}
