package podruntime

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/apiserver"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/control-plane-operator/internal/servers"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/conditions"
	"github.com/shardplane/shardplane/internal/reconcile/waves"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/shard"
)

// buildInWaves returns the plane's objects. A pod template that has changed though the plane has not is
// this operator's doing, and the one that runs is kept until the plane has its turn.
func (a *Applier) buildInWaves(ctx context.Context, in components.Input) (*component.Plan, []record.Workload, error) {
	plan, workloads, err := components.Build(in)
	if err != nil {
		return nil, nil, err
	}
	unchanged := a.noteInputs()
	for i, known := range a.record.Workloads {
		if !slices.ContainsFunc(workloads, func(w record.Workload) bool { return w.Name == known.Name }) {
			a.record.Workloads[i].Pending = "" // it has no pods to keep
		}
	}
	if !a.record.TurnBegan.IsZero() || a.record.Hibernated {
		return plan, workloads, nil
	}
	in.Kept = map[string]*corev1.PodTemplateSpec{}
	for _, w := range workloads {
		known := a.record.Workload(w.Name)
		if w.TemplateHash == known.TemplateHash || !unchanged && w.TemplateHash != known.Pending {
			continue
		}
		running, err := a.runningTemplate(ctx, w.Name)
		if err != nil {
			return nil, nil, err
		}
		// A request to restart changes the stamp, and pods that restart anyway take the new template, unless they go back.
		if running != nil && (pod.StampOf(running) == known.Stamp() || in.Earlier[w.Name] != nil) {
			in.Kept[w.Name] = running
		}
	}
	if len(in.Kept) == 0 {
		return plan, workloads, nil
	}
	if !a.pass.Unseen {
		a.pass.Facts.Wave = a.runtime.Waves.Ask(a.hcp.Namespace)
	}
	if a.pass.Facts.Wave == waves.Begin {
		a.record.TurnBegan = a.pass.Now
		a.pass.Tell(reconcile.Notice{Kind: corev1.EventTypeNormal, Reason: "TurnBegan", Message: "the plane takes the operator's new pod templates"})
		return plan, workloads, nil
	}
	return components.Build(in)
}

// noteInputs reports whether the plane is as it was when its templates were last built. The
// generation outlasts a release that gives the spec new defaults, and the digest outlasts a pause or scaling.
func (a *Applier) noteInputs() (unchanged bool) {
	r, digest, inputs := a.record, editDigest(a.hcp.Spec), a.record.TemplateInputs()
	if r.BuiltSpec == digest {
		r.PassOverEdit(a.hcp.Generation)
	}
	unchanged = r.BuiltFrom == inputs && (r.Owner.Generation == a.hcp.Generation || r.BuiltSpec == digest)
	r.BuiltSpec, r.BuiltFrom = digest, inputs
	return unchanged
}

// editDigest leaves out a pause and the number of apiservers, which an autoscaler changes. Neither is in any template.
func editDigest(spec v1alpha1.HostedControlPlaneSpec) string {
	spec.PausedUntil = ""
	if own := spec.Components.KubeAPIServer; own != nil && own.Replicas != nil {
		rest := *own
		rest.Replicas, spec.Components.KubeAPIServer = nil, &rest
		if reflect.ValueOf(rest).IsZero() {
			spec.Components.KubeAPIServer = nil
		}
	}
	data, _ := json.Marshal(spec) // it was read from JSON
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}

// Unbuilt reports whether a plane that runs was refused, or failed, before its templates were known.
func (a *Applier) Unbuilt() bool {
	runs := len(a.record.Workloads) > 0 && !a.record.Hibernated
	return a.plan == nil && runs && a.pass.Facts.PausedUntil == ""
}

// runningTemplate returns nil for a workload that does not exist.
func (a *Applier) runningTemplate(ctx context.Context, name string) (*corev1.PodTemplateSpec, error) {
	var set appsv1.StatefulSet
	var deployment appsv1.Deployment
	object, template := client.Object(&deployment), &deployment.Spec.Template
	switch {
	case slices.ContainsFunc(a.plane.Running(), func(s shard.Shard) bool { return s.Names().Workload == name }):
		object, template = &set, &set.Spec.Template
	case name == apiserver.Name:
		name = servers.Deployment(a.record.ServerSet())
	}
	if err := a.runtime.Client.Get(ctx, client.ObjectKey{Namespace: a.hcp.Namespace, Name: name}, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return template, nil
}

// endTurn lets the next plane begin, once this one has been ready on its new templates for a while.
func (a *Applier) endTurn() (ended bool) {
	if a.record.TurnBegan.IsZero() || a.record.TurnBegan.Equal(a.pass.Now) || a.pass.Unseen {
		return false
	}
	ready := meta.FindStatusCondition(conditions.Status(a.hcp, a.pass.Facts).Conditions, v1alpha1.ConditionReady)
	if ready.Status != metav1.ConditionTrue {
		return false
	}
	if left := a.runtime.WaveSoak - min(time.Since(ready.LastTransitionTime.Time), time.Since(a.record.TurnBegan)); left > 0 {
		a.pass.Again(left)
		return false
	}
	a.record.TurnBegan = time.Time{}
	return true
}
