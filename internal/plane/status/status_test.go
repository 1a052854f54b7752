package status

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/support/shard"
)

func eventsShard() Shard {
	named := func(name string) etcdcluster.Member { return etcdcluster.Member{Name: name} }
	return ShardOf(shard.Shard{Name: "events", Resources: []v1alpha1.ShardResource{{Resource: "events"}}, QuotaBytes: 1 << 30}, etcdcluster.State{
		{Member: named("etcd-events-0"), Answers: true, Healthy: true, Leader: true, Voters: 3, DBSize: 2 << 20, DBSizeInUse: 1 << 20},
		{Member: named("etcd-events-1"), Answers: true, Healthy: true, Voters: 3, DBSize: 3 << 20, DBSizeInUse: 1 << 20},
		{Member: named("etcd-events-2"), Problem: "does not answer"},
	})
}

func TestTextSaysEachProblemOnce(t *testing.T) {
	g := NewWithT(t)
	p := Plane{Name: "demo", Conditions: []metav1.Condition{
		{Type: v1alpha1.ConditionAvailable, Status: "True"},
		{Type: v1alpha1.ConditionDegraded, Status: "True", Message: "shard events: etcd-events-2 does not answer"},
		{Type: v1alpha1.ConditionValidConfiguration, Status: "False", Message: "backups are unsupported"},
	}, Shards: []Shard{ShardOf(shard.Shard{Name: shard.Default, Endpoints: []string{"https://etcd:2379"}}, nil), eventsShard()}}
	var out strings.Builder
	g.Expect(p.WriteText(&out)).To(Succeed())
	g.Expect(out.String()).To(Equal(`demo: Degraded, still serving. shard events: etcd-events-2 does not answer.
SHARD    MEMBERS    LEADER         SIZE     IN USE   QUOTA    KINDS
default  unmanaged  -              -        -        -        all others
events   2/3        etcd-events-0  3.0 MiB  1.0 MiB  1.0 GiB  events
Configuration: backups are unsupported
`))

	p.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionAvailable, Status: "False", Message: "no apiserver is ready"}}
	out.Reset()
	g.Expect(p.WriteText(&out)).To(Succeed())
	g.Expect(out.String()).To(HavePrefix("demo: Not available. no apiserver is ready.\n"))
	g.Expect(out.String()).To(HaveSuffix("Shard events: etcd-events-2 does not answer\n"))
}

func TestJSONKeepsZeroValuesAndEmptyLists(t *testing.T) {
	g := NewWithT(t)
	events := eventsShard()
	events.Members = events.Members[2:]
	var out strings.Builder
	g.Expect(Plane{Name: "demo", Namespace: "demo", Shards: []Shard{events}}.WriteJSON(&out)).To(Succeed())
	g.Expect(out.String()).To(MatchJSON(`{"name": "demo", "namespace": "demo", "conditions": [], "shards": [{
		"name": "events", "resources": ["events"], "available": true, "problem": "etcd-events-2 does not answer", "quota": 1073741824,
		"members": [{"name": "etcd-events-2", "healthy": false, "leader": false, "dbSize": 0, "dbSizeInUse": 0, "problem": "does not answer"}]}]}`))
}

func TestTextShowsRolloutsAndTheNextExpiry(t *testing.T) {
	day := func(n int) metav1.Time { return metav1.Date(2030, 1, n, 0, 0, 0, 0, time.UTC) }
	p := Plane{
		Shards: []Shard{{Name: "events", Rollout: &v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutHeld, Message: "by a partition"}}},
		Certificates: v1alpha1.CertificatesStatus{
			EarliestLeaf: &v1alpha1.LeafStatus{Name: "admin", RenewalTime: day(1), ExpirationTime: day(2)},
			Authorities:  []v1alpha1.AuthorityStatus{{Name: "root-ca", ExpirationTime: day(3)}},
		},
	}
	text := func() (string, error) {
		var out strings.Builder
		err := p.WriteText(&out)
		return out.String(), err
	}
	NewWithT(t).Expect(text()).To(HaveSuffix(`
Rollout of shard events (Held): by a partition
Next expiry: 2030-01-02 00:00 UTC, certificate admin, which is renewed on 2030-01-01 00:00 UTC
`))
	p.Certificates.Authorities[0].ExpirationTime = day(2)
	NewWithT(t).Expect(text()).To(HaveSuffix("Next expiry: 2030-01-02 00:00 UTC, authority root-ca\n"))
}
