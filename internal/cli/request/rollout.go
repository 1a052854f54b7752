package request

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/shard"
)

// Rollouts says how far each managed shard and each server is from the spec.
func (p Plane) Rollouts(ctx context.Context) ([]status.Rollout, error) {
	hcp, err := p.Get(ctx)
	if err != nil {
		return nil, err
	}
	if err := offline(hcp); err != nil {
		return nil, err
	}
	all := rollouts(hcp)
	if p.isLocal() {
		for i := range all {
			all[i].LosesData = false // a local EmptyDir lasts as long as the supervisor
		}
		return all, nil
	}
	// While a shard's storage changes, the spec does not say what its member has.
	for i, r := range all {
		if s := Reported(hcp, r.Name); r.Shard && !r.LosesData && s != nil && s.Replicas == 1 && r.Phase != v1alpha1.RolloutComplete {
			if rec, err := p.Record(ctx); err == nil && rec.Shard(r.Name) != nil {
				all[i].LosesData = rec.Shard(r.Name).Built().InMemory()
			}
		}
	}
	return all, nil
}

// rollouts trusts the status only where it answers the present spec and every request. It is pure.
func rollouts(hcp *v1alpha1.HostedControlPlane) []status.Rollout {
	var all []status.Rollout
	if hcp.Status.ObservedGeneration == hcp.Generation {
		all = status.MoveRollouts(hcp.Status.Move)
		if r := Standstill(hcp); r != nil && all != nil {
			all[0].Phase, all[0].Message = r.Phase, r.Message
		}
	}
	for _, s := range shard.FromSpec(&hcp.Spec) {
		if !s.Managed() {
			continue
		}
		members := s.Replicas
		if told := Reported(hcp, s.Name); told != nil {
			members = told.Replicas
		}
		r := shardRollout(hcp, s)
		all = append(all, status.Rollout{Name: s.Name, Shard: true, Phase: r.Phase, Message: r.Message, LosesData: s.InMemory() && members == 1})
	}
	names := []string{kubebin.APIServer, kubebin.ControllerManager, kubebin.Scheduler}
	for _, name := range []string{plane.TunnelService, plane.RelayService} {
		if componentOf(hcp, name).Name != "" {
			names = append(names, name)
		}
	}
	for _, name := range names {
		r := componentRollout(hcp, name)
		all = append(all, status.Rollout{Name: name, Phase: r.Phase, Message: r.Message})
	}
	return all
}

func progressing(message string) *v1alpha1.RolloutStatus {
	return &v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutProgressing, Message: message}
}

func shardRollout(hcp *v1alpha1.HostedControlPlane, s shard.Shard) *v1alpha1.RolloutStatus {
	if r := cmp.Or(Standstill(hcp), unanswered(hcp, workloadOf(hcp, s.Name))); r != nil {
		return r
	}
	told, undo := Reported(hcp, s.Name), record.Request(hcp.Annotations[v1alpha1.UndoRequestPrefix+s.Name])
	switch {
	case told == nil || told.Rollout == nil:
		return progressing("it has not been started")
	case undo != "" && (told.Undo == nil || told.Undo.Request != undo):
		return progressing("the request to undo has yet to be taken up")
	}
	return told.Rollout
}

func componentRollout(hcp *v1alpha1.HostedControlPlane, name string) *v1alpha1.RolloutStatus {
	if r := cmp.Or(Standstill(hcp), unanswered(hcp, name)); r != nil {
		return r
	}
	switch c := componentOf(hcp, name); {
	case c.Settled && name == kubebin.APIServer && hcp.Status.Upgrade != nil: // between two phases, every part is at rest
		return progressing(status.DescribeUpgrade(*hcp.Status.Upgrade))
	case c.Settled:
		return &v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutComplete}
	case component.Reason(c.Reason) == component.ProgressDeadlineExceeded:
		return &v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutStalled, Message: c.Message}
	default:
		return progressing(cmp.Or(c.Message, "it has not been started"))
	}
}

// Standstill says why the plane is not acted on as it is now, if it is not.
func Standstill(hcp *v1alpha1.HostedControlPlane) *v1alpha1.RolloutStatus {
	current := func(kind string) metav1.Condition {
		if c := meta.FindStatusCondition(hcp.Status.Conditions, kind); c != nil && c.ObservedGeneration == hcp.Generation {
			return *c
		}
		return metav1.Condition{}
	}
	valid, degraded := current(v1alpha1.ConditionValidConfiguration), current(v1alpha1.ConditionDegraded)
	switch {
	case hcp.DeletionTimestamp != nil:
		return &v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutStalled, Message: "the plane is being deleted"}
	case offline(hcp) != nil:
		return &v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutStalled, Message: offline(hcp).Error()}
	case degraded.Reason == v1alpha1.ReasonRecordLost || degraded.Reason == v1alpha1.ReasonKeyMaterialLost || degraded.Reason == v1alpha1.ReasonAwaitingRestore:
		return &v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutStalled, Message: degraded.Message}
	case hcp.Status.ObservedGeneration != hcp.Generation:
		return progressing("the latest spec has yet to be seen")
	case valid.Status == metav1.ConditionFalse && valid.Reason != v1alpha1.ReasonUnsupportedField:
		return &v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutStalled, Message: valid.Message}
	case current(v1alpha1.ConditionProgressing).Reason == v1alpha1.ReasonPaused:
		return &v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutHeld, Message: "the plane is paused by spec.pausedUntil"}
	case current(v1alpha1.ConditionAvailable).Reason == v1alpha1.ReasonHibernated:
		return &v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutHeld, Message: "the plane is hibernated"}
	}
	return nil
}

func unanswered(hcp *v1alpha1.HostedControlPlane, component string) *v1alpha1.RolloutStatus {
	if request := record.Request(hcp.Annotations[v1alpha1.RestartRequestPrefix+component]); request != "" && request != componentOf(hcp, component).Restart {
		return progressing("the request to restart has yet to be taken up")
	}
	return nil
}

func componentOf(hcp *v1alpha1.HostedControlPlane, name string) v1alpha1.ComponentStatus {
	if i := slices.IndexFunc(hcp.Status.Components, func(c v1alpha1.ComponentStatus) bool { return c.Name == name }); i >= 0 {
		return hcp.Status.Components[i]
	}
	return v1alpha1.ComponentStatus{}
}

// Restart asks for new pods for each of the parts.
func (p Plane) Restart(ctx context.Context, parts []status.Rollout) error {
	hcp, err := p.Get(ctx)
	if err != nil {
		return err
	}
	var annotations []string
	for _, part := range parts {
		component := part.Name
		if part.Shard {
			component = workloadOf(hcp, part.Name)
		}
		annotations = append(annotations, v1alpha1.RestartRequestPrefix+component)
	}
	return p.AskToRoll(ctx, hcp, newRequest(), annotations...)
}

// AskToRoll leaves no request that would restart pods at some later time, when nobody expects it.
func (p Plane) AskToRoll(ctx context.Context, hcp *v1alpha1.HostedControlPlane, request string, annotations ...string) error {
	if r := Standstill(hcp); r != nil && r.Phase != v1alpha1.RolloutProgressing {
		return fmt.Errorf("nothing was asked for, because it would not be acted on now: %s", r.Message)
	}
	return p.ask(ctx, request, annotations...)
}

// workloadOf names the StatefulSet that serves a shard now.
func workloadOf(hcp *v1alpha1.HostedControlPlane, name string) string {
	s := shard.Shard{Name: name}
	if told := Reported(hcp, name); told != nil {
		s.Generation = int(told.Generation)
	}
	return s.Names().Workload
}
