package member

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/router/guard"
)

func TestANewHistoryIsClosedToKindsThatMayHaveLeft(t *testing.T) {
	const events, maps, widgets = "/registry/events/a/b", "/registry/configmaps/a/b", "/registry/example.com/widgets/a/b"
	with := func(resources ...v1alpha1.ShardResource) *v1alpha1.HostedControlPlaneSpec {
		shards := []v1alpha1.ManagedEtcdShard{{Name: "s", Replicas: 1, Resources: resources}}
		return &v1alpha1.HostedControlPlaneSpec{Etcd: v1alpha1.EtcdSpec{Managed: &v1alpha1.ManagedEtcdSpec{Shards: shards}}}
	}
	stays := v1alpha1.ShardResource{Resource: "events"}
	rec := record.New(record.Owner{}, with(stays, v1alpha1.ShardResource{Resource: "configmaps"}, v1alpha1.ShardResource{APIGroup: "example.com", Resource: "*"}), time.Now())
	closed := func(shard string, void int) (keys []string) {
		var stored pb.RangeResponse
		for key, value := range fencesOf(rec, rec.Shard(shard)) {
			stored.Kvs = append(stored.Kvs, &mvccpb.KeyValue{Key: []byte(key), Value: value})
		}
		for _, key := range []string{events, maps, widgets} {
			if guard.Parse(&stored).Closes([]byte(key), void) {
				keys = append(keys, key)
			}
		}
		return keys
	}
	g := NewWithT(t)
	g.Expect(closed("s", 0)).To(BeEmpty())
	rec.BeginMove(with(stays), time.Now())
	g.Expect(closed("s", 0)).To(BeEmpty())
	rec.Move.Phase = v1alpha1.MoveSwitching
	g.Expect(closed("s", 0)).To(ConsistOf(maps, widgets))
	g.Expect(closed("s", 2)).To(BeEmpty(), "the ballot may make that fence void")
	rec = rec.Other()
	rec.Move = nil
	g.Expect(closed("s", 2)).To(ConsistOf(maps, widgets))
	g.Expect(closed("default", 2)).To(ConsistOf(events))
}
