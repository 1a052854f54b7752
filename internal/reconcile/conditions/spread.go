package conditions

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/runbook"
)

// setSurvival is no part of Degraded, or a cluster of one node would never be ready.
func setSurvival(status *v1alpha1.HostedControlPlaneStatus, f Facts) {
	if f.Nodeless || len(f.Shards) == 0 || !f.Shards[0].managed() || f.Record.Hibernated {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionSurvivesNodeLoss)
		return
	}
	c := metav1.Condition{
		Type: v1alpha1.ConditionSurvivesNodeLoss, Status: metav1.ConditionTrue, ObservedGeneration: status.ObservedGeneration,
		Reason: "AsExpected", Message: "every shard has its members on different nodes",
	}
	if problem := firstOf([]rule{eachShard(sharesNode), eachShard(lacksMember), eachShard(hasOneMember)}, f); problem != nil {
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, problem.Reason, clip(problem.Message)
	}
	if c.Reason == v1alpha1.ReasonMembersShareNode {
		c.Message = runbook.Link(c.Reason, c.Message)
	}
	meta.SetStatusCondition(&status.Conditions, c)
}

func sharesNode(s Shard) *Problem {
	if s.Report.SharedNode == "" {
		return nil
	}
	return problemf(v1alpha1.ReasonMembersShareNode, "most members run on node %s, so the shard does not outlive it", s.Report.SharedNode)
}

func lacksMember(s Shard) *Problem {
	if s.Record.Replicas == 1 || s.Report.AllHealthy {
		return nil
	}
	return problemf(v1alpha1.ReasonMemberMissing, "%d of its %d members serve", s.Report.Healthy, s.Record.Replicas)
}

func hasOneMember(s Shard) *Problem {
	if s.Record.Replicas > 1 {
		return nil
	}
	return &Problem{Reason: v1alpha1.ReasonSingleMember, Message: "it has one member, and is away whenever that one's node is"}
}
