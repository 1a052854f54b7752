package podruntime

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/etcd"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/runbook"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/stateful"
)

// judgeTemplate remembers a template on which every member is healthy, and goes back to that from one on
// which a member is stuck. It is pure.
func judgeTemplate(w record.Workload, report observed.Shard) (_ record.Workload, changed bool) {
	switch {
	case report.Good != "":
		w.LastGoodHash = report.Good
	case report.Stuck == w.RunningHash() && w.LastGoodHash != "" && w.LastGoodHash != w.RunningHash():
		w.Instead, w.Rejected = w.LastGoodHash, cmp.Or(report.Problem, "a member's pod did not turn ready")
	default:
		return w, false
	}
	return w, true
}

// earlierTemplates answers requests to undo, and loads each template that runs in place of a wanted one.
func (a *Applier) earlierTemplates(ctx context.Context) (map[string]*corev1.PodTemplateSpec, error) {
	templates := map[string]*corev1.PodTemplateSpec{}
	for _, s := range a.plane.ManagedShards() {
		w, request := a.record.Workload(s.Names().Workload), record.Request(a.hcp.Annotations[v1alpha1.UndoRequestPrefix+s.Name])
		asked := request != "" && request != w.Undo.Request
		if !asked && w.Instead == "" {
			continue
		}
		history, err := stateful.History(ctx, a.runtime.Live, &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: a.hcp.Namespace, Name: w.Name}})
		if err != nil {
			return nil, fmt.Errorf("the history of shard %s: %w", s.Name, err)
		}
		usable := func(r stateful.Revision) error { return etcd.CanRun(r.Template, a.plane, s) }
		if asked {
			a.pass.Tell(undo(&w, s.Name, request, history, usable, a.runtime.Target()))
		}
		if template := standIn(&w, history, usable); template != nil {
			templates[w.Name] = template
		}
		a.record.SetWorkload(w)
	}
	return templates, nil
}

// undo answers a request in w. It is pure.
func undo(w *record.Workload, shard, request string, history []stateful.Revision, usable func(stateful.Revision) error, target runbook.Target) reconcile.Notice {
	answer := func(phase v1alpha1.RequestPhase, kind, reason, message string) reconcile.Notice {
		w.Undo = v1alpha1.RequestStatus{Request: request, Phase: phase, Message: message}
		return reconcile.Notice{Kind: kind, Reason: reason, Message: fmt.Sprintf("shard %s: %s", shard, message)}
	}
	refuse := func(format string, args ...any) reconcile.Notice {
		return answer(v1alpha1.RequestFailed, corev1.EventTypeWarning, "UndoRefused", fmt.Sprintf(format, args...))
	}
	number, _, _ := strings.Cut(request, "/")
	i := slices.IndexFunc(history, func(r stateful.Revision) bool { return strconv.FormatInt(r.Number, 10) == number })
	if i < 0 {
		return refuse("it has no revision %q; %s lists those that are kept", number, target.Command("rollout history"))
	}
	if err := usable(history[i]); err != nil {
		return refuse("revision %s cannot run: %v", number, err)
	}
	if w.Instead, w.Rejected = pod.HashOf(history[i].Template), ""; w.Instead == w.TemplateHash {
		w.Instead = ""
		return answer(v1alpha1.RequestSucceeded, corev1.EventTypeNormal, "Undone", fmt.Sprintf("revision %s is what the spec asks for", number))
	}
	return answer(v1alpha1.RequestSucceeded, corev1.EventTypeNormal, "Undone",
		fmt.Sprintf("the template of revision %s stays until the spec changes this shard's pods again", number))
}

// standIn returns the template that w.Instead names. If that is gone or can no longer run, w forgets it. It is pure.
func standIn(w *record.Workload, history []stateful.Revision, usable func(stateful.Revision) error) *corev1.PodTemplateSpec {
	if w.Instead == "" {
		return nil
	}
	for _, r := range slices.Backward(history) {
		if pod.HashOf(r.Template) == w.Instead && usable(r) == nil {
			return r.Template
		}
	}
	if w.LastGoodHash == w.Instead {
		w.LastGoodHash = ""
	}
	w.Instead, w.Rejected = "", ""
	return nil
}
