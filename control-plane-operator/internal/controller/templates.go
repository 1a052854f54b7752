package controller

import (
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
	"github.com/shardplane/shardplane/support/stateful"
)

// request returns an annotation's value, or its digest if it is too long to keep in the record.
func (p *pass) request(annotation string) string {
	return record.Request(p.hcp.Annotations[annotation])
}

// takeRestarts notes each new request in the record, from where it gets into a pod template.
func (p *pass) takeRestarts() {
	for i := range p.record.Workloads {
		w := &p.record.Workloads[i]
		if request := p.request(v1alpha1.RestartRequestPrefix + w.Name); request != "" {
			w.Restart = request
		}
	}
}

// earlierTemplates answers requests to undo, and loads each template that runs in place of a wanted one.
func (p *pass) earlierTemplates(ctx context.Context) (map[string]*corev1.PodTemplateSpec, error) {
	templates := map[string]*corev1.PodTemplateSpec{}
	for _, s := range p.plane.ManagedShards() {
		w, request := p.record.Workload(s.Names().Workload), p.request(v1alpha1.UndoRequestPrefix+s.Name)
		asked := request != "" && request != w.Undo.Request
		if !asked && w.Instead == "" {
			continue
		}
		history, err := stateful.History(ctx, p.env.Live, &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: p.hcp.Namespace, Name: w.Name}})
		if err != nil {
			return nil, fmt.Errorf("the history of shard %s: %w", s.Name, err)
		}
		usable := func(r stateful.Revision) error { return etcd.CanRun(r.Template, p.plane, s) }
		if asked {
			p.notices = append(p.notices, undo(&w, s.Name, request, history, usable))
		}
		if template := standIn(&w, history, usable); template != nil {
			templates[w.Name] = template
		}
		p.record.SetWorkload(w)
	}
	return templates, nil
}

// undo answers a request in w. It is pure.
func undo(w *record.Workload, shard, request string, history []stateful.Revision, usable func(stateful.Revision) error) notice {
	answer := func(phase v1alpha1.RequestPhase, kind, reason, message string) notice {
		w.Undo = v1alpha1.RequestStatus{Request: request, Phase: phase, Message: message}
		return notice{kind, reason, fmt.Sprintf("shard %s: %s", shard, message)}
	}
	refuse := func(format string, args ...any) notice {
		return answer(v1alpha1.RequestFailed, corev1.EventTypeWarning, "UndoRefused", fmt.Sprintf(format, args...))
	}
	number, _, _ := strings.Cut(request, "/")
	i := slices.IndexFunc(history, func(r stateful.Revision) bool { return strconv.FormatInt(r.Number, 10) == number })
	if i < 0 {
		return refuse("it has no revision %q; `shardplane rollout history` lists those that are kept", number)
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
