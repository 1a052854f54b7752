package controller

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	controlplanev1 "github.com/shardplane/shardplane/api/clusterapi/v1alpha1"
	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane"
)

// facts are what a pass has found.
type facts struct {
	// cluster is nil until one has adopted the control plane, and plane until that has been made.
	cluster *clusterv1.Cluster
	plane   *v1alpha1.HostedControlPlane
	paused  bool
	// published says that Cluster API has the Secrets, and an endpoint that serves.
	published bool
	failure   error
}

// cause is why a condition does not have its usual value.
type cause struct{ reason, message string }

func (f facts) condition(kind string) metav1.Condition {
	if f.plane == nil {
		return metav1.Condition{}
	}
	return ptr.Deref(meta.FindStatusCondition(f.plane.Status.Conditions, kind), metav1.Condition{})
}

// causeIf returns that of one of the plane's conditions, if it has the value.
func (f facts) causeIf(kind string, value metav1.ConditionStatus) cause {
	if c := f.condition(kind); c.Status == value {
		return cause{c.Reason, c.Message}
	}
	return cause{}
}

func causeWhen(holds bool, reason, format string, args ...any) cause {
	if !holds {
		return cause{}
	}
	return cause{reason, fmt.Sprintf(format, args...)}
}

// servesAtEndpoint accepts a route that no controller has confirmed, as some never do.
func servesAtEndpoint(hcp *v1alpha1.HostedControlPlane) bool {
	f := facts{plane: hcp}
	exposed := f.condition(v1alpha1.ConditionExposed)
	return f.condition(v1alpha1.ConditionAvailable).Status == metav1.ConditionTrue &&
		(exposed.Status == metav1.ConditionTrue || exposed.Reason == v1alpha1.ReasonRouteUnconfirmed)
}

// statusOf is pure.
func statusOf(c *controlplanev1.ShardplaneControlPlane, f facts) controlplanev1.ShardplaneControlPlaneStatus {
	status := *c.Status.DeepCopy()
	status.ExternalManagedControlPlane = true
	status.Initialization.ControlPlaneInitialized = status.Initialization.ControlPlaneInitialized || f.published
	if !f.paused {
		status.ObservedGeneration = c.Generation
	}
	if f.plane != nil {
		status.Plane = controlplanev1.PlaneReference{Namespace: f.plane.Namespace, Name: f.plane.Name}
		count(&status, c.Spec.Version, f.plane)
	}
	set := func(kind string, usual metav1.ConditionStatus, usualReason, remark string, why cause) {
		condition := metav1.Condition{Type: kind, Status: usual, Reason: usualReason, Message: remark, ObservedGeneration: c.Generation}
		if why != (cause{}) {
			condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, why.reason, why.message
			if usual == metav1.ConditionTrue {
				condition.Status = metav1.ConditionFalse
			}
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	spec, trouble := specOf(c), f.trouble()
	if f.plane != nil && c.Spec.Replicas == nil { // it may have an autoscaler of its own
		spec = f.plane.Spec
	}
	wanted, has := plane.APIServers(&spec), status.Replicas
	rollout := f.rollout(status)
	// Only this condition is mirrored on the Cluster, so it also tells of all that the API serves through.
	remark := cmp.Or(trouble, f.causeIf(v1alpha1.ConditionReady, metav1.ConditionFalse)).message
	set(clusterv1.AvailableCondition, metav1.ConditionTrue, clusterv1.AvailableReason, remark, f.unavailable(c, status, trouble))
	set(v1alpha1.ConditionDegraded, metav1.ConditionFalse, "NotDegraded", "", trouble)
	set(clusterv1.RollingOutCondition, metav1.ConditionFalse, clusterv1.NotRollingOutReason, "", rollout)
	set(clusterv1.ScalingUpCondition, metav1.ConditionFalse, clusterv1.NotScalingUpReason, "",
		causeWhen(status.ReadyReplicas < wanted && !spec.Hibernated && !spec.Quiesced, clusterv1.ScalingUpReason, "%d of %d apiservers are ready", status.ReadyReplicas, wanted))
	set(clusterv1.ScalingDownCondition, metav1.ConditionFalse, clusterv1.NotScalingDownReason, "",
		causeWhen(has > wanted && rollout == cause{}, clusterv1.ScalingDownReason, "%d apiservers run, and %d are wanted", has, wanted))
	set(clusterv1.PausedCondition, metav1.ConditionFalse, clusterv1.NotPausedReason, "",
		causeWhen(f.paused, clusterv1.PausedReason, "no edit reaches the plane, which goes on serving and healing. %s", moveBlocked))
	set(clusterv1.DeletingCondition, metav1.ConditionFalse, clusterv1.NotDeletingReason, "",
		causeWhen(c.DeletionTimestamp != nil, clusterv1.DeletingReason, "the plane is being deleted"))
	return status
}

// count goes by the apiservers that run, and never by a spec.
func count(status *controlplanev1.ShardplaneControlPlaneStatus, version string, hcp *v1alpha1.HostedControlPlane) {
	servers := hcp.Status.APIServers
	status.Replicas, status.ReadyReplicas, status.AvailableReplicas = servers.Replicas, servers.ReadyReplicas, servers.ReadyReplicas
	status.Selector, status.UpToDateReplicas = servers.Selector, 0
	var versions []clusterv1.StatusVersion
	for _, v := range servers.Versions {
		if versions = append(versions, clusterv1.StatusVersion(v)); v.Version == version {
			status.UpToDateReplicas = min(v.Replicas, servers.UpdatedReplicas)
		}
	}
	// Cluster API upgrades workers, or goes on to the next minor, once the oldest is the spec's. The controllers come first.
	if u := hcp.Status.Upgrade; u != nil && len(versions) > 0 && versions[0].Version == u.To {
		versions = slices.Insert(versions, 0, clusterv1.StatusVersion{Version: u.From})
	}
	// Without any, Cluster API takes a control plane for one that is still being made.
	if len(versions) > 0 && status.Initialization.ControlPlaneInitialized {
		status.Versions = versions
	}
}

// trouble is the gravest thing that a person should look at.
func (f facts) trouble() cause {
	return cmp.Or(
		causeWhen(f.failure != nil, "ReconcileFailed", "%.2000v", f.failure),
		f.causeIf(v1alpha1.ConditionValidConfiguration, metav1.ConditionFalse),
		f.causeIf(v1alpha1.ConditionDegraded, metav1.ConditionTrue),
		f.causeIf(v1alpha1.ConditionStalled, metav1.ConditionTrue),
		f.causeIf(v1alpha1.ConditionAddOnsFailing, metav1.ConditionTrue),
		f.causeIf(v1alpha1.ConditionBackupOverdue, metav1.ConditionTrue),
		f.causeIf(v1alpha1.ConditionBackupLagging, metav1.ConditionTrue),
	)
}

func (f facts) unavailable(c *controlplanev1.ShardplaneControlPlane, status controlplanev1.ShardplaneControlPlaneStatus, trouble cause) cause {
	available, initialized := f.condition(v1alpha1.ConditionAvailable), status.Initialization.ControlPlaneInitialized
	switch {
	case f.cluster == nil:
		return cause{"WaitingForCluster", "no Cluster has it as its controlPlaneRef"}
	case available.Status == metav1.ConditionTrue && initialized:
		return f.wrongEndpoint(c.Spec.ControlPlaneEndpoint)
	case available.Status == metav1.ConditionTrue:
		return cmp.Or(trouble, f.causeIf(v1alpha1.ConditionExposed, metav1.ConditionFalse), cause{"NotPublished", "its endpoint has yet to be published"})
	}
	return cmp.Or(trouble, cause{available.Reason, available.Message}, cause{"WaitingForOperator", "Shardplane's operator has not answered; check that it runs"})
}

// wrongEndpoint finds a Cluster whose machines would dial something else. A Cluster copies the endpoint only
// once, and its infrastructure may have set another. One of the exposure's extra names is the user's own way in.
func (f facts) wrongEndpoint(ours clusterv1.APIEndpoint) cause {
	theirs, exposure := f.cluster.Spec.ControlPlaneEndpoint, ptr.Deref(f.plane.Spec.Exposure, v1alpha1.Exposure{})
	wrong := theirs.IsValid() && ours.IsValid() && theirs != ours && !slices.Contains(exposure.ExtraNames, theirs.Host)
	return causeWhen(wrong, "EndpointMismatch",
		"machines are sent to %s, and the API serves at %s; correct the Cluster's spec.controlPlaneEndpoint, or route that address to the API and list it in plane.exposure.extraNames",
		theirs, ours)
}

func (f facts) rollout(status controlplanev1.ShardplaneControlPlaneStatus) cause {
	progressing := f.causeIf(v1alpha1.ConditionProgressing, metav1.ConditionTrue)
	rolling := status.UpToDateReplicas < status.Replicas || f.plane != nil && f.plane.Status.Upgrade != nil
	return causeWhen(rolling, clusterv1.RollingOutReason, "%s", cmp.Or(progressing.message, f.trouble().message, "some apiservers are out of date"))
}
