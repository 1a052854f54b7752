package conditions

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/plane/runbook"
	"github.com/shardplane/shardplane/internal/plane/status"
)

// Exposure is what is known of the plane's entrances.
type Exposure struct {
	// Judged is false in a pass that did not act on the spec.
	Judged bool
	// Waiting says what some entrance lacks.
	Waiting string
	// Unconfirmed says which route may lack a controller.
	Unconfirmed string
	// Names are those that the apiservers' certificate is to have, between commas.
	Names string
}

func unexposed(f Facts) *Problem {
	switch {
	case f.Exposure.Waiting != "":
		return &Problem{Reason: "AwaitingAddress", Message: f.Exposure.Waiting}
	case f.API.Ready == 0:
		return &Problem{Reason: "APIServerUnavailable", Message: "no kube-apiserver is ready"}
	case f.API.Report.Named != f.Exposure.Names:
		return problemf(v1alpha1.ReasonPublishing, "the apiservers have yet to show a certificate for %s; no action needed", f.Exposure.Names)
	case f.API.Report.Hosted.Tried != f.API.Digest:
		return problemf(v1alpha1.ReasonPublishing, "the hosted cluster has yet to be told of the address; no action needed")
	case f.Exposure.Unconfirmed != "":
		return &Problem{Reason: v1alpha1.ReasonRouteUnconfirmed, Message: f.Exposure.Unconfirmed}
	}
	return nil
}

func upgrading(f Facts) *Problem {
	if f.Quiesced || f.Record == nil || !f.Record.Upgrading() {
		return nil
	}
	problem := &Problem{Reason: v1alpha1.ReasonUpgrading, Message: status.DescribeUpgrade(f.Record.Upgrade)}
	if cause := cmp.Or(unsettled(f), configuring(f)); f.UpgradeWaiting != "" {
		problem.Message += "; " + f.UpgradeWaiting
	} else if cause != nil {
		problem.Message += "; " + cause.Message
	}
	return problem
}

func rekeying(f Facts) *Problem {
	if f.Quiesced || f.Encryption == nil || f.Encryption.Phase == "" || f.RewriteRefused {
		return nil
	}
	return &Problem{Reason: "RotatingEncryptionKey", Message: encryption.Describe(*f.Encryption)}
}

func configuring(f Facts) *Problem {
	hosted := f.API.Report.Hosted
	if f.Quiesced || f.API.Ready == 0 || hosted.Tried == f.API.Digest {
		return nil
	}
	return problemf("ConfiguringCluster", "the hosted cluster's add-ons are being applied: %s", cmp.Or(f.Exposure.Waiting, hosted.Problem, f.API.Report.Problem, "no action needed"))
}

// refusedWork is what the hosted API keeps turning down. A tenant's objects can do that, so nothing waits for it.
func refusedWork(f Facts) *Problem {
	if refusals := f.Refusals(); len(refusals) > 0 {
		return &refusals[0]
	}
	return nil
}

// Refusals lists all such work.
func (f Facts) Refusals() (refusals []Problem) {
	if f.Quiesced {
		return nil
	}
	if f.RewriteRefused {
		refusals = append(refusals, Problem{"RotatingEncryptionKey", encryption.Describe(*f.Encryption)})
	}
	if hosted := f.API.Report.Hosted; f.API.Ready > 0 && hosted.Tried == f.API.Digest && hosted.Digest != f.API.Digest {
		cause := cmp.Or(f.Exposure.Waiting, hosted.Problem)
		refusals = append(refusals, Problem{"ConfiguringCluster", "the hosted cluster's add-ons are not all applied: " + cause})
	}
	return refusals
}

// AwaitsTenant reports whether only Refusals are left of all that was under way.
func (f Facts) AwaitsTenant() bool { return ownWork(f) == nil && len(f.Refusals()) > 0 }

// setHosted gives next all that concerns the hosted cluster. What a pass has not found out stays as it was.
func setHosted(next *v1alpha1.HostedControlPlaneStatus, hcp *v1alpha1.HostedControlPlane, f Facts) {
	if f.Record != nil {
		next.Encryption, next.AddOns = ptr.Deref(f.Encryption, hcp.Status.Encryption), hcp.Status.AddOns
		next.Encryption.Message = clip(next.Encryption.Message)
		if f.Record.Upgrading() {
			next.Upgrade = new(f.Record.Upgrade)
		}
	}
	if hosted := f.API.Report.Hosted; hosted.Digest != "" {
		next.AddOns = slices.DeleteFunc(hosted.AddOns[:], func(a v1alpha1.AddOnStatus) bool { return a.Name == "" })
	}
	next.ControlPlaneAddOns = slices.Clone(ptr.Deref(f.AddOns, hcp.Status.ControlPlaneAddOns))
	for i, a := range next.ControlPlaneAddOns {
		next.ControlPlaneAddOns[i].Message = clip(a.Message)
	}
	setAddOnsFailing(next, f.API.Report.AddOns.Trouble)
	if f.Record == nil || !f.Record.Addresses.Exposed {
		meta.RemoveStatusCondition(&next.Conditions, v1alpha1.ConditionExposed)
	} else if f.Exposure.Judged && f.Components != nil {
		c := metav1.Condition{Type: v1alpha1.ConditionExposed, Status: metav1.ConditionTrue, Reason: "AsExpected", Message: "the API serves at " + next.Endpoint, ObservedGeneration: hcp.Generation}
		if problem := unexposed(f); problem != nil {
			c.Status, c.Reason, c.Message = metav1.ConditionFalse, problem.Reason, clip(problem.Message)
		}
		meta.SetStatusCondition(&next.Conditions, c)
	}
}

// setAddOnsFailing is no part of Degraded, or one tenant's node could halt the fleet's rollout.
func setAddOnsFailing(next *v1alpha1.HostedControlPlaneStatus, trouble string) {
	const kind = v1alpha1.ConditionAddOnsFailing
	reason, troubles := "PodsCannotRun", []string(nil)
	if trouble != "" {
		troubles = append(troubles, "in the hosted cluster, "+trouble)
	}
	for _, a := range next.ControlPlaneAddOns {
		if a.Phase == v1alpha1.AddOnFailing {
			reason, troubles = "ControlPlaneAddOnFailing", append(troubles, "ControlPlaneAddOn "+a.Name+": "+a.Message)
		}
	}
	if len(troubles) == 0 {
		meta.RemoveStatusCondition(&next.Conditions, kind)
		return
	}
	meta.SetStatusCondition(&next.Conditions, metav1.Condition{
		Type: kind, Status: metav1.ConditionTrue, ObservedGeneration: next.ObservedGeneration,
		Reason: reason, Message: runbook.Link(kind, clip(strings.Join(troubles, ". "))),
	})
}
