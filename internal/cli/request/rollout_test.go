package request

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

func TestStatusIsTrustedOnlyWhereItAnswers(t *testing.T) {
	type plane = v1alpha1.HostedControlPlane
	condition := func(kind string, status metav1.ConditionStatus, reason string) func(*plane) {
		return func(p *plane) {
			p.Status.Conditions = []metav1.Condition{{Type: kind, Status: status, Reason: reason, ObservedGeneration: 2}}
		}
	}
	long := strings.Repeat("x", 200)
	// Each wants the first letters of the phases of the shard and of the three servers.
	for name, c := range map[string]struct {
		edit func(*plane)
		want string
	}{
		"settled":             {func(*plane) {}, "CCCC"},
		"no status":           {func(p *plane) { p.Status = v1alpha1.HostedControlPlaneStatus{} }, "PPPP"},
		"a new spec":          {func(p *plane) { p.Generation++ }, "PPPP"},
		"a corrected spec":    {func(p *plane) { condition("ValidConfiguration", "False", "InvalidSpec")(p); p.Generation++ }, "PPPP"},
		"a refused spec":      {condition("ValidConfiguration", "False", "InvalidSpec"), "SSSS"},
		"an unsupported part": {condition("ValidConfiguration", "False", v1alpha1.ReasonUnsupportedField), "CCCC"},
		"lost keys":           {condition("Degraded", "True", v1alpha1.ReasonKeyMaterialLost), "SSSS"},
		"paused":              {condition("Progressing", "False", v1alpha1.ReasonPaused), "HHHH"},
		"deleted":             {func(p *plane) { p.DeletionTimestamp = &metav1.Time{} }, "SSSS"},
		"a restart":           {func(p *plane) { p.Annotations["restart.shardplane.io/etcd"] = "1" }, "PCCC"},
		"a server's restart":  {func(p *plane) { p.Annotations["restart.shardplane.io/kube-scheduler"] = "1" }, "CCCP"},
		"an undo":             {func(p *plane) { p.Annotations["undo.shardplane.io/default"] = "1" }, "PCCC"},
		"a long request that is answered": {func(p *plane) {
			p.Annotations["restart.shardplane.io/etcd"], p.Status.Components[0].Restart = long, record.Request(long)
		}, "CCCC"},
		"a Deployment that has given up": {func(p *plane) {
			p.Status.Components[1] = v1alpha1.ComponentStatus{Name: "kube-apiserver", Reason: "ProgressDeadlineExceeded", Message: "has 0 of 1 replicas updated (ProgressDeadlineExceeded: …)"}
		}, "CSCC"},
	} {
		p := &plane{ObjectMeta: metav1.ObjectMeta{Generation: 2, Annotations: map[string]string{}}, Status: v1alpha1.HostedControlPlaneStatus{
			ObservedGeneration: 2,
			Shards:             []v1alpha1.ShardStatus{{Name: "default", Rollout: &v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutComplete}}},
		}}
		for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
			p.Status.Components = append(p.Status.Components, v1alpha1.ComponentStatus{Name: name, Settled: true})
		}
		c.edit(p)
		var got string
		for _, r := range rollouts(p) {
			got += string(r.Phase[:1])
		}
		NewWithT(t).Expect(got).To(Equal(c.want), name)
	}
}
