package conditions

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// A rule returns nil when it has no objection.
type rule func(Facts) *Problem

// conditions is the specification of status. Each has its usual value unless one of its rules
// objects, and the first that does gives the reason.
var conditions = []struct {
	name      string
	usual     metav1.ConditionStatus
	otherwise Problem
	rules     []rule
}{
	{v1alpha1.ConditionAvailable, metav1.ConditionTrue, Problem{"AsExpected", "the API serves"}, []rule{
		offline, deleting, awaitingData, notBuilt, hibernated, quiesced, eachShard(defaultShardDown), noAPIServer, firstStart,
	}},
	{v1alpha1.ConditionProgressing, metav1.ConditionFalse, Problem{"AsExpected", "nothing is under way"}, []rule{
		ownWork, whileActing(whileAwake(refusedWork)),
	}},
	{v1alpha1.ConditionDegraded, metav1.ConditionFalse, Problem{"AsExpected", "nothing is failing"}, []rule{
		unsupervised, failed, restoreFailed, certificatesExpired,
		whileAwake(
			eachShard(wrongData), eachShard(needsIntervention), eachShard(rolledBack), eachShard(faulty),
			eachShard(changeBlocked), eachShard(shardFailing), moveBlocked,
			apiServerFailing, kindsUnserved, componentDown, componentStuck, notLeading,
		),
		certificatesFailing,
	}},
	{v1alpha1.ConditionValidConfiguration, metav1.ConditionTrue, Problem{"AsExpected", "the spec is valid"}, []rule{
		refused, unsupported,
	}},
	{v1alpha1.ConditionEtcdAvailable, metav1.ConditionTrue, Problem{"QuorumAvailable", "every shard has a quorum"}, []rule{
		offline, deleting, notBuilt, etcdStopped, eachShard(shardDown),
	}},
}

// ownWork is all that is under way and ends without the tenant's help.
func ownWork(f Facts) *Problem {
	return cmp.Or(deleting(f), whileActing(hibernating, whileAwake(
		restoring, quiescing, eachShard(founding), eachShard(healing), upgrading, moving,
		eachShard(unlessStalled(reshaping)), eachShard(unlessStalled(restarting)), eachShard(memberStarting), eachShard(unseen),
		rotating, rekeying, unsettled, starting, configuring, reconnecting, awaitingLeader,
	))(f))
}

func firstOf(rules []rule, f Facts) *Problem {
	for _, r := range rules {
		if problem := r(f); problem != nil {
			return problem
		}
	}
	return nil
}

func problemf(reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// eachShard objects with the first shard's reason, and names every shard that the rule finds.
func eachShard(r func(Shard) *Problem) rule {
	return func(f Facts) *Problem {
		var found Problem
		var messages []string
		for _, sh := range f.Shards {
			if problem := r(sh); problem != nil {
				if messages == nil {
					found.Reason = problem.Reason
				}
				messages = append(messages, "shard "+sh.Record.Name+": "+problem.Message)
			}
		}
		if messages == nil {
			return nil
		}
		found.Message = strings.Join(messages, ". ")
		return &found
	}
}

// whileActing applies rules only in a pass that applied the spec.
func whileActing(rules ...rule) rule {
	return func(f Facts) *Problem {
		if f.Components == nil {
			return nil
		}
		return firstOf(rules, f)
	}
}
