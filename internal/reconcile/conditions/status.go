package conditions

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/runbook"
)

// maxMessage keeps a message readable, and far below what a condition may hold.
const maxMessage = 1000

// Status returns hcp's next status. A condition that still holds keeps its time of transition.
func Status(hcp *v1alpha1.HostedControlPlane, f Facts) v1alpha1.HostedControlPlaneStatus {
	if f.Failed != nil && len(f.Shards) == 0 && len(hcp.Status.Shards) > 0 && !f.Deleting {
		return blind(hcp, *f.Failed)
	}
	status := v1alpha1.HostedControlPlaneStatus{
		ObservedGeneration: hcp.Generation,
		Conditions:         slices.Clone(hcp.Status.Conditions),
		Components:         hcp.Status.Components,
		Certificates:       certificatesStatus(hcp, f),
		APIServers:         f.API.Servers,
	}
	if f.Record != nil {
		status.Version, status.Endpoint = f.Record.Version, plane.EndpointOf(hcp.Namespace, f.Record)
		status.EtcdVersion = f.Record.EtcdVersion
		if f.Record.KeysIssued {
			status.Kubeconfig = &v1alpha1.SecretKeyReference{Name: credentials.Admin.Name, Key: credentials.KubeconfigFile}
		}
	}
	for _, s := range f.Shards {
		status.Shards = append(status.Shards, shardStatus(s, f))
	}
	if f.Move != nil {
		status.Move = f.Move.DeepCopy()
		status.Move.Message = clip(f.Move.Message)
	}
	status.VolumeSize = volumeSize(hcp, f)
	if f.Components != nil || f.Record == nil {
		status.Components = componentStatuses(f)
	}

	for _, kind := range conditions {
		condition := metav1.Condition{Type: kind.name, Status: kind.usual, Reason: kind.otherwise.Reason, Message: kind.otherwise.Message}
		if kind.name == v1alpha1.ConditionProgressing && f.PausedUntil != "" {
			condition.Reason, condition.Message = v1alpha1.ReasonPaused, fmt.Sprintf("nothing is changed while spec.pausedUntil is %q", f.PausedUntil)
		}
		problem := firstOf(kind.rules, f)
		if problem != nil {
			condition.Status = opposite(kind.usual)
		} else if kind.name == v1alpha1.ConditionDegraded {
			problem = eachShard(warning)(f)
		}
		if problem == nil && kind.name == v1alpha1.ConditionDegraded {
			condition.Message = cmp.Or(excusedOutage(f), condition.Message)
		}
		if problem != nil {
			condition.Reason, condition.Message = problem.Reason, messageOf(kind.name, *problem)
		}
		condition.ObservedGeneration = hcp.Generation
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	setBackups(&status, f)
	setHosted(&status, hcp, f)
	setSurvival(&status, f)
	setOutdated(&status, f)
	summarize(&status, hcp.Generation)
	return status
}

// blind is the status after a pass that could not look at a running plane. What was known stays,
// because a failed read says nothing about the plane. A loss will last, so its health is then unknown.
func blind(hcp *v1alpha1.HostedControlPlane, failure Problem) v1alpha1.HostedControlPlaneStatus {
	status := *hcp.Status.DeepCopy()
	set := func(kind string, value metav1.ConditionStatus) {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: kind, Status: value, Reason: failure.Reason, Message: messageOf(kind, failure), ObservedGeneration: hcp.Generation,
		})
	}
	set(v1alpha1.ConditionDegraded, metav1.ConditionTrue)
	if failure.Reason != ReasonReconcileError {
		set(v1alpha1.ConditionAvailable, metav1.ConditionUnknown)
		set(v1alpha1.ConditionEtcdAvailable, metav1.ConditionUnknown)
		status.ObservedGeneration = hcp.Generation // it is the answer to any spec
	}
	summarize(&status, hcp.Generation)
	return status
}

func messageOf(condition string, p Problem) string {
	if condition == v1alpha1.ConditionDegraded {
		return runbook.Link(p.Reason, clip(p.Message))
	}
	return clip(p.Message)
}

// Alarming reports whether a condition calls for a person.
func Alarming(c metav1.Condition) bool {
	return c.Type == v1alpha1.ConditionDegraded && (c.Status == metav1.ConditionTrue || c.Reason == string(heal.QuotaAlmostFull)) ||
		(c.Type == v1alpha1.ConditionBackupOverdue || c.Type == v1alpha1.ConditionBackupLagging) && c.Status == metav1.ConditionTrue ||
		c.Type == v1alpha1.ConditionAddOnsFailing || c.Reason == v1alpha1.ReasonMembersShareNode ||
		c.Type == v1alpha1.ConditionValidConfiguration && c.Status == metav1.ConditionFalse
}

func shardStatus(s Shard, f Facts) v1alpha1.ShardStatus {
	status := v1alpha1.ShardStatus{
		Name:            s.Record.Name,
		Generation:      int32(s.Record.Generation),
		Resources:       s.Record.Kinds,
		Unmatched:       unmatched(s.Record.Kinds, f.API.Report.Unmatched),
		Available:       s.available(),
		Replicas:        s.Record.Replicas,
		HealthyReplicas: s.Report.Healthy,
		ReadyReplicas:   s.Status.Ready,
		CurrentReplicas: s.Status.Current,
		UpdatedReplicas: s.Status.Updated,
		CurrentRevision: s.Status.CurrentRevision,
		UpdateRevision:  s.Status.UpdateRevision,
		Rollout:         rolloutStatus(s, f),
		Message:         clip(s.Report.Problem),
		Healing:         healingStatus(s, f),
		Defrag:          s.Defrag,
	}
	if s.Record.Recover.Request != "" {
		status.Recover = &s.Record.Recover
	}
	if s.Workload.Undo.Request != "" {
		status.Undo = &s.Workload.Undo
	}
	if shared := sharesNode(s); status.Message == "" && shared != nil {
		status.Message = shared.Message
	}
	return status
}

// volumeSize stays as it was while the default shard has data but no claim to be seen.
func volumeSize(hcp *v1alpha1.HostedControlPlane, f Facts) *resource.Quantity {
	if len(f.Shards) == 0 || !f.Shards[0].managed() || f.Shards[0].SmallestVolume == 0 && f.Shards[0].Record.Phase != record.Founding {
		return hcp.Status.VolumeSize
	}
	return resource.NewQuantity(f.Shards[0].SmallestVolume, resource.BinarySI)
}

func componentStatuses(f Facts) []v1alpha1.ComponentStatus {
	var statuses []v1alpha1.ComponentStatus
	for _, c := range f.Components {
		status := v1alpha1.ComponentStatus{Name: c.Name, Ready: c.Ready, Settled: c.Settled, Reason: string(c.Reason), Message: clip(c.Message)}
		if f.Record != nil {
			status.Restart = f.Record.Workload(c.Name).Restart
		}
		statuses = append(statuses, status)
	}
	return statuses
}

func opposite(s metav1.ConditionStatus) metav1.ConditionStatus {
	if s == metav1.ConditionTrue {
		return metav1.ConditionFalse
	}
	return metav1.ConditionTrue
}

func clip(message string) string {
	message = strings.ReplaceAll(message, "\n", "; ")
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage], "") + "…"
}
