package controller

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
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
	"github.com/shardplane/shardplane/control-plane-operator/internal/conditions"
	"github.com/shardplane/shardplane/control-plane-operator/internal/controller/waves"
	"github.com/shardplane/shardplane/control-plane-operator/internal/servers"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/shard"
)

// build returns the plane's objects. A pod template that has changed though the plane has not is
// this operator's doing, and the one that runs is kept until the plane has its turn.
func (p *pass) build(ctx context.Context, in components.Input) (*component.Plan, []record.Workload, error) {
	plan, workloads, err := components.Build(in)
	if err != nil {
		return nil, nil, err
	}
	unchanged := p.noteInputs()
	p.built = true
	for i, known := range p.record.Workloads {
		if !slices.ContainsFunc(workloads, func(w record.Workload) bool { return w.Name == known.Name }) {
			p.record.Workloads[i].Pending = "" // it has no pods to keep
		}
	}
	if !p.record.TurnBegan.IsZero() || p.record.Hibernated {
		return plan, workloads, nil
	}
	in.Kept = map[string]*corev1.PodTemplateSpec{}
	for _, w := range workloads {
		known := p.record.Workload(w.Name)
		if w.TemplateHash == known.TemplateHash || !unchanged && w.TemplateHash != known.Pending {
			continue
		}
		running, err := p.runningTemplate(ctx, w.Name)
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
	if !p.unseen {
		p.facts.Wave = p.waves.Ask(p.hcp.Namespace)
	}
	if p.facts.Wave == waves.Begin {
		p.record.TurnBegan = p.now
		p.notices = append(p.notices, notice{corev1.EventTypeNormal, "TurnBegan", "the plane takes the operator's new pod templates"})
		return plan, workloads, nil
	}
	return components.Build(in)
}

// noteInputs reports whether the plane is as it was when its templates were last built. The
// generation outlasts a release that gives the spec new defaults, and the digest outlasts a pause.
func (p *pass) noteInputs() (unchanged bool) {
	spec := p.hcp.Spec
	spec.PausedUntil = ""
	data, _ := json.Marshal(spec) // it was read from JSON
	r, digest, inputs := p.record, fmt.Sprintf("%.8x", sha256.Sum256(data)), p.record.TemplateInputs()
	unchanged = r.BuiltFrom == inputs && (r.Owner.Generation == p.hcp.Generation || r.BuiltSpec == digest)
	r.Owner.Generation, r.BuiltSpec, r.BuiltFrom = p.hcp.Generation, digest, inputs
	return unchanged
}

// unbuilt reports whether a plane that runs was refused, or failed, before its templates were known.
func (p *pass) unbuilt() bool {
	return !p.built && p.record != nil && len(p.record.Workloads) > 0 && !p.record.Hibernated && p.facts.PausedUntil == "" && p.hcp.DeletionTimestamp == nil
}

// runningTemplate returns nil for a workload that does not exist.
func (p *pass) runningTemplate(ctx context.Context, name string) (*corev1.PodTemplateSpec, error) {
	var set appsv1.StatefulSet
	var deployment appsv1.Deployment
	object, template := client.Object(&deployment), &deployment.Spec.Template
	switch {
	case slices.ContainsFunc(p.plane.Running(), func(s shard.Shard) bool { return s.Names().Workload == name }):
		object, template = &set, &set.Spec.Template
	case name == apiserver.Name:
		name = servers.Deployment(p.record.Layout)
	}
	if err := p.env.Client.Get(ctx, client.ObjectKey{Namespace: p.hcp.Namespace, Name: name}, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return template, nil
}

// endTurn lets the next plane begin, once this one has been ready on its new templates for a while.
func (p *pass) endTurn() {
	if p.record.TurnBegan.IsZero() || p.record.TurnBegan.Equal(p.now) || p.unseen {
		return
	}
	ready := meta.FindStatusCondition(conditions.Status(p.hcp, p.facts).Conditions, v1alpha1.ConditionReady)
	if ready.Status != metav1.ConditionTrue {
		return
	}
	if left := p.soak - min(time.Since(ready.LastTransitionTime.Time), time.Since(p.record.TurnBegan)); left > 0 {
		p.again(left)
		return
	}
	p.record.TurnBegan = time.Time{}
}

// standingOf goes by the status, which keeps what was known through a pass that fails.
func standingOf(hcp *v1alpha1.HostedControlPlane, unbuilt bool) waves.Standing {
	s, conditions := waves.Standing{Wave: waves.Of(hcp.Labels[v1alpha1.WaveLabel])}, hcp.Status.Conditions
	outdated, progressing := meta.FindStatusCondition(conditions, v1alpha1.ConditionOutdated), meta.FindStatusCondition(conditions, v1alpha1.ConditionProgressing)
	switch {
	case unbuilt && (outdated == nil || outdated.Reason != v1alpha1.ReasonRolling):
		s.State = waves.Unbuilt
	case outdated == nil, hcp.DeletionTimestamp != nil, progressing != nil && progressing.Reason == v1alpha1.ReasonPaused:
		s.State = waves.Exempt
	case outdated.Reason == v1alpha1.ReasonRolling && meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionDegraded):
		s.State = waves.Failing
	case outdated.Reason == v1alpha1.ReasonRolling:
		s.State = waves.Rolling
	case meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady):
		s.State = waves.Waiting
	default:
		s.State = waves.Unsettled
	}
	return s
}
