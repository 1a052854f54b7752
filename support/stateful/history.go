package stateful

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Revision is a pod template that a StatefulSet has had.
type Revision struct {
	// Number orders the revisions. One that is run again gets a new number.
	Number int64
	// Name is that of the ControllerRevision, as pods and [Status] give it. It never changes.
	Name string
	// Created is when the template was first used.
	Created  time.Time
	Template *corev1.PodTemplateSpec
}

// History returns the revisions that Kubernetes keeps for set, oldest first. It also finds them
// while the set is being re-created; if [Declare] made the set, its name and namespace are enough.
func History(ctx context.Context, from client.Reader, set *appsv1.StatefulSet) ([]Revision, error) {
	stored, err := listRevisions(ctx, from, set)
	if err != nil {
		return nil, fmt.Errorf("StatefulSet/%s: %w", set.Name, err)
	}
	history := make([]Revision, len(stored))
	for i, r := range stored {
		var patch appsv1.StatefulSet // it has the template in its usual place
		if err := json.Unmarshal(r.Data.Raw, &patch); err != nil {
			return nil, fmt.Errorf("ControllerRevision/%s holds no pod template: %w", r.Name, err)
		}
		history[i] = Revision{Number: r.Revision, Name: r.Name, Created: r.CreationTimestamp.Time, Template: &patch.Spec.Template}
	}
	slices.SortFunc(history, func(a, b Revision) int {
		return cmp.Or(cmp.Compare(a.Number, b.Number), a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
	})
	return history, nil
}

func listRevisions(ctx context.Context, from client.Reader, set *appsv1.StatefulSet) ([]appsv1.ControllerRevision, error) {
	var list appsv1.ControllerRevisionList
	if err := listSelected(ctx, from, set, &list); err != nil {
		return nil, fmt.Errorf("list its revisions: %w", err)
	}
	return slices.DeleteFunc(list.Items, func(r appsv1.ControllerRevision) bool { return !belongsTo(set, &r) }), nil
}
