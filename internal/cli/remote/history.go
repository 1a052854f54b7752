package remote

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/cli/request"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/support/shard"
	"github.com/shardplane/shardplane/support/stateful"
)

// History returns the revisions of the named shard, or of every shard. A number above zero picks
// one revision, which then has its template.
func (p *Plane) History(ctx context.Context, name string, number int64) (history status.History, err error) {
	hcp, err := p.Get(ctx)
	if err != nil {
		return history, err
	}
	shards, err := p.startedShards(hcp, name)
	if err != nil {
		return history, err
	}
	for _, s := range shards {
		revisions, err := p.revisions(ctx, s)
		if err == nil && number > 0 {
			err = checkKept(revisions, s.Name, number)
		}
		if err != nil {
			return history, err
		}
		var pods corev1.PodList
		if err := p.client.List(ctx, &pods, client.InNamespace(p.key.Namespace), podsOf(s)); err != nil {
			return history, err
		}
		for i, r := range revisions {
			view := status.Revision{Shard: s.Name, Number: r.Number, Name: r.Name, Created: r.Created, Members: running(pods.Items, r)}
			if i > 0 {
				view.Changes = changes(revisions[i-1].Template, r.Template)
			}
			if number == r.Number {
				view.Template = r.Template
			}
			if number == r.Number || number == 0 {
				history.Revisions = append(history.Revisions, view)
			}
		}
	}
	return history, nil
}

// startedShards returns the named managed shard, or all of them.
func (p *Plane) startedShards(hcp *v1alpha1.HostedControlPlane, name string) ([]shard.Shard, error) {
	if hcp.Spec.Etcd.Unmanaged != nil {
		return nil, fmt.Errorf("the etcd of plane %s is unmanaged, so it has no revisions", hcp.Name)
	}
	var names []string
	var shards []shard.Shard
	for _, s := range shard.FromSpec(&hcp.Spec) {
		if names = append(names, s.Name); name != "" && name != s.Name {
			continue
		}
		if request.Reported(hcp, s.Name) == nil {
			return nil, p.requests().NotStarted(s.Name)
		}
		s.Generation = int(request.Reported(hcp, s.Name).Generation)
		shards = append(shards, s)
	}
	if len(shards) == 0 {
		return nil, status.CheckNames("managed shard", []string{name}, names)
	}
	return shards, nil
}

func podsOf(s shard.Shard) client.MatchingLabels {
	return client.MatchingLabels{"app": s.Names().Workload}
}

// revisions does not read the StatefulSet, which is gone for a moment whenever it is re-created.
func (p *Plane) revisions(ctx context.Context, s shard.Shard) ([]stateful.Revision, error) {
	return stateful.History(ctx, p.client, &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.key.Namespace, Name: s.Names().Workload},
		Spec:       appsv1.StatefulSetSpec{Selector: &metav1.LabelSelector{MatchLabels: podsOf(s)}},
	})
}

func running(pods []corev1.Pod, r stateful.Revision) (names []string) {
	for _, pod := range pods {
		if pod.Labels[appsv1.StatefulSetRevisionLabel] == r.Name {
			names = append(names, pod.Name)
		}
	}
	slices.Sort(names)
	return names
}

func checkKept(revisions []stateful.Revision, shard string, number int64) error {
	var kept []string
	for _, r := range revisions {
		if r.Number == number {
			return nil
		}
		kept = append(kept, strconv.FormatInt(r.Number, 10))
	}
	if len(kept) == 0 {
		return fmt.Errorf("shard %s has no revisions yet", shard)
	}
	return fmt.Errorf("shard %s has no revision %d; it has %s", shard, number, strings.Join(kept, ", "))
}

// Undo asks for a revision of a shard, or with number 0 for the one before its latest change. It
// returns the request and the revision's number.
func (p *Plane) Undo(ctx context.Context, name string, number int64) (asked string, revision int64, err error) {
	// An edit of a moment ago is the one to undo, so the operator must have seen it.
	var hcp *v1alpha1.HostedControlPlane
	if err := p.requests().Await(ctx, "the operator has not seen the plane's latest spec", func(now *v1alpha1.HostedControlPlane) (bool, error) {
		hcp = now
		return hcp.Status.ObservedGeneration == hcp.Generation, nil
	}); err != nil {
		return "", 0, err
	}
	shards, err := p.startedShards(hcp, name)
	if err != nil {
		return "", 0, err
	}
	revisions, err := p.revisions(ctx, shards[0])
	if err != nil {
		return "", 0, err
	}
	if number == 0 {
		rec, err := p.Record(ctx)
		if err != nil {
			return "", 0, err
		}
		if number = previous(revisions, rec.Workload(shards[0].Names().Workload)); number == 0 {
			return "", 0, fmt.Errorf("shard %s has had no other pod template, so there is nothing to undo", name)
		}
	}
	if err := checkKept(revisions, name, number); err != nil {
		return "", 0, err
	}
	asked = fmt.Sprintf("%d/%s", number, time.Now().UTC().Format(time.RFC3339Nano))
	return asked, number, p.requests().AskToRoll(ctx, hcp, asked, v1alpha1.UndoRequestPrefix+name)
}

// previous returns the number of the latest revision that differs from the present one by more than a
// restart, or 0. Where the operator has already taken a change back, to undo is to agree with it.
func previous(revisions []stateful.Revision, w record.Workload) int64 {
	unwanted := w.RunningHash()
	if w.Rejected != "" {
		unwanted = w.TemplateHash
	}
	for _, r := range slices.Backward(revisions) {
		if r.Template.Annotations[record.TemplateHashAnnotation] != unwanted {
			return r.Number
		}
	}
	return 0
}

// AwaitUndo returns the operator's answer to a request that Undo made.
func (p *Plane) AwaitUndo(ctx context.Context, name, asked string) (string, error) {
	return p.requests().AwaitAnswer(ctx, name, v1alpha1.UndoRequestPrefix+name, asked, func(s *v1alpha1.ShardStatus) *v1alpha1.RequestStatus { return s.Undo })
}
