package shard_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
)

func TestAGroupThatIsAllButBuiltInIsRefused(t *testing.T) {
	for group, meant := range map[string]string{
		"coordination.k8s.com": "coordination.k8s.io", "netwroking.k8s.io": "networking.k8s.io", "storage.k8.io": "storage.k8s.io",
		"coordination.k8s": "coordination.k8s.io", "rbac.authorization": "rbac.authorization.k8s.io", "apps.v1": "apps", "apps.k8s.io": "apps",
		"storage.kubernetes.io": "storage.k8s.io", "scheduling.kcp.io": "", "storage.k0s.io": "", "snapshot.storage.k8s.io": "",
		"networking.x-k8s.io": "", "gateway.networking.k8s.io": "", "autoscaling.k8s.io": "", "networking.gke.io": "", "apps.io": "",
	} {
		errs := shard.Check(&v1alpha1.HostedControlPlaneSpec{Etcd: v1alpha1.EtcdSpec{Unmanaged: &v1alpha1.UnmanagedEtcdSpec{
			Shards: []v1alpha1.UnmanagedEtcdShard{{Resources: []v1alpha1.ShardResource{{APIGroup: group, Resource: "*"}}}},
		}}})
		if meant == "" {
			NewWithT(t).Expect(errs).To(BeEmpty(), group)
		} else {
			NewWithT(t).Expect(errs.ToAggregate()).To(MatchError(And(
				HavePrefix("spec.etcd.unmanaged.shards[0].resources[0].apiGroup: "), HaveSuffix(`did you mean "`+meant+`"?`))))
		}
	}
}
