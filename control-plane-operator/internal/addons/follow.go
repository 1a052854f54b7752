package addons

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/internal/reconcile/jobs"
	"github.com/shardplane/shardplane/internal/reconcile/waves"
)

// newFor is how long a plane counts as new, and so skips the queue for an add-on that it lacks.
const newFor = time.Hour

// pass is what one pass over a plane does for its add-ons.
type pass struct {
	*Manager
	hcp *v1alpha1.HostedControlPlane
	// built is nil unless the plane's spec was acted on.
	built *components.Input
	// candidate has what holds for all add-ons.
	candidate
}

// Follow keeps a job for each add-on that the plane has or is to have, and returns how they stand. built is
// what the plane's own objects were made from, or nil in a pass that did not get as far.
func (m *Manager) Follow(ctx context.Context, hcp *v1alpha1.HostedControlPlane, built *components.Input, paused bool) ([]v1alpha1.PlaneAddOnStatus, error) {
	subjects, err := m.subjects(ctx, hcp)
	if err != nil {
		return hcp.Status.ControlPlaneAddOns, err
	}
	p := pass{Manager: m, hcp: hcp, built: built}
	p.wave, p.paused, p.asleep = waves.Of(hcp.Labels[v1alpha1.WaveLabel]), paused, hcp.Spec.Hibernated || hcp.Spec.Quiesced
	p.serves = !p.paused && !p.asleep && meta.IsStatusConditionTrue(hcp.Status.Conditions, v1alpha1.ConditionAvailable)
	p.well = p.serves && built != nil && !meta.IsStatusConditionTrue(hcp.Status.Conditions, v1alpha1.ConditionDegraded)

	var statuses []v1alpha1.PlaneAddOnStatus
	var working []string
	for _, name := range slices.Sorted(maps.Keys(subjects)) {
		status, works, err := p.follow(ctx, name, subjects[name])
		if err != nil {
			status = v1alpha1.PlaneAddOnStatus{Phase: v1alpha1.AddOnFailing, Message: err.Error()}
		}
		if status.Phase != "" {
			if status.Name, status.Revision = name, subjects[name].revision; status.Revision == noRevision {
				status.Revision = ""
			}
			statuses = append(statuses, status)
		}
		if works {
			working = append(working, name)
		}
	}
	m.jobs.Retain(hcp.Namespace, working...)
	if len(statuses) > 0 && built != nil && built.Plane.Record.Hibernated {
		return statuses, m.stopPods(ctx, hcp.Namespace)
	}
	return statuses, nil
}

// subject is an add-on and its installation, one of which may be missing.
type subject struct {
	addOn     *v1alpha1.ControlPlaneAddOn
	installed bool
	installation
	unreadable error
}

// subjects returns every add-on, and those that are gone but are still on the plane.
func (m *Manager) subjects(ctx context.Context, hcp *v1alpha1.HostedControlPlane) (map[string]subject, error) {
	var list v1alpha1.ControlPlaneAddOnList
	if err := m.env.Client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	subjects := map[string]subject{}
	for _, status := range hcp.Status.ControlPlaneAddOns {
		subjects[status.Name] = subject{}
	}
	for i, addOn := range list.Items {
		subjects[addOn.Name] = subject{addOn: &list.Items[i]}
	}
	for name, s := range subjects {
		stored := installationObject(hcp.Namespace, name)
		switch err := m.env.Client.Get(ctx, client.ObjectKeyFromObject(stored), stored); {
		case err == nil:
			s.installed = true
			s.installation, s.unreadable = parseInstallation(stored)
			subjects[name] = s
		case !apierrors.IsNotFound(err):
			return nil, err
		case s.addOn == nil:
			delete(subjects, name)
		}
	}
	return subjects, nil
}

func waiting(format string, args ...any) v1alpha1.PlaneAddOnStatus {
	return v1alpha1.PlaneAddOnStatus{Phase: v1alpha1.AddOnWaiting, Message: fmt.Sprintf(format, args...)}
}

// follow returns an empty status for an add-on that is none of the plane's.
func (p pass) follow(ctx context.Context, name string, s subject) (_ v1alpha1.PlaneAddOnStatus, works bool, _ error) {
	addOn := s.addOn
	switch {
	case addOn == nil:
		// As after a restore of the management cluster, where it may yet come.
		return waiting("no ControlPlaneAddOn has this name, so its objects stay as they are; create it to update or remove them"), false, nil
	case addOn.DeletionTimestamp != nil:
		return p.remove(ctx, name, s, 0)
	case addOn.Status.ObservedGeneration != addOn.Generation:
		return p.before(name), s.installed && p.serves, nil // its status follows in a moment, and wakes the plane
	case addOn.Status.Revision == "" && !s.installed:
		return v1alpha1.PlaneAddOnStatus{}, false, nil
	case addOn.Status.Revision == "":
		return p.keep(ctx, name, s, s.revision, "the add-on's spec is invalid; its status says why")
	}
	r, err := p.rolloutOf(ctx, addOn)
	if err != nil {
		return v1alpha1.PlaneAddOnStatus{}, false, err
	}
	c, wanted, change := p.candidate, addOn.Status.Revision, "revision "+addOn.Status.Revision
	switch selected := Selects(addOn, p.hcp); {
	case !selected && !s.installed:
		r.leave(p.hcp.Namespace)
		return v1alpha1.PlaneAddOnStatus{}, false, nil
	case !selected:
		wanted, change, c.well = noRevision, "its removal", c.serves
	}
	c.updated, c.turn, c.well = s.revision == wanted, s.turn, c.well && s.unreadable == nil
	c.isNew = !s.installed && addOn.CreationTimestamp.Before(&p.hcp.CreationTimestamp) && time.Since(p.hcp.CreationTimestamp.Time) < newFor
	switch answer := r.ask(p.hcp.Namespace, c); answer {
	case waves.Begin:
		return p.keep(ctx, name, s, wanted, "")
	case waves.Unknown: // only for a moment, which is worth no write
		_, works, err := p.keep(ctx, name, s, s.revision, "")
		return p.before(name), works, err
	default:
		return p.keep(ctx, name, s, s.revision, change+" is due, and "+waits[answer])
	}
}

// keep has the plane run a revision, if it has one. delay says why that is not the newest.
func (p pass) keep(ctx context.Context, name string, s subject, revision, delay string) (_ v1alpha1.PlaneAddOnStatus, works bool, _ error) {
	soak := time.Duration(*s.addOn.Spec.Rollout.SoakSeconds) * time.Second
	switch {
	case s.unreadable != nil:
		return v1alpha1.PlaneAddOnStatus{}, false, s.unreadable
	case revision == noRevision:
		return p.remove(ctx, name, s, soak)
	case revision == "":
		return waiting("%s", delay), false, nil
	case p.hcp.Spec.Hibernated:
		return waiting("the plane is hibernated"), false, nil
	case !p.serves || p.built == nil:
		return cmp.Or(p.before(name), waiting("the plane is not available")), false, nil
	case p.built.Plane.Endpoint() == "":
		return waiting("the plane's exposure has no address yet"), false, nil
	}
	t, err := p.newTask(ctx, name)
	if err != nil {
		return v1alpha1.PlaneAddOnStatus{}, false, err
	}
	t.revision, t.soak = revision, soak
	if revision == s.addOn.Status.Revision {
		t.content = &s.addOn.Spec.AddOnContent
	}
	status := p.run(t, t.install)
	if delay != "" && status.Phase != v1alpha1.AddOnFailing {
		status = waiting("%s", delay)
	}
	return status, true, nil
}

func (p pass) remove(ctx context.Context, name string, s subject, soak time.Duration) (_ v1alpha1.PlaneAddOnStatus, works bool, _ error) {
	switch {
	case !s.installed:
		return v1alpha1.PlaneAddOnStatus{}, false, nil
	case !p.serves || p.built == nil:
		return v1alpha1.PlaneAddOnStatus{Phase: v1alpha1.AddOnRemoving, Message: "it waits until the plane is available, and its spec is acted on"}, false, nil
	}
	t, err := p.newTask(ctx, name)
	if err != nil {
		return v1alpha1.PlaneAddOnStatus{}, false, err
	}
	t.revision, t.soak = noRevision, soak
	return p.run(t, t.uninstall), true, nil
}

// run keeps the job, and returns its latest word on this very revision.
func (p pass) run(t *task, job jobs.Job[outcome]) v1alpha1.PlaneAddOnStatus {
	key := jobs.Key{Namespace: p.hcp.Namespace, Name: t.name}
	t.edits = p.changesTo(key)
	p.jobs.Keep(key, t.trigger, job)
	latest, known := p.jobs.Result(key)
	switch before := p.before(t.name); {
	case known && latest.revision == t.revision:
		return v1alpha1.PlaneAddOnStatus{Phase: latest.phase, Message: latest.message}
	case t.revision == noRevision:
		return v1alpha1.PlaneAddOnStatus{Phase: v1alpha1.AddOnRemoving}
	case !known && before.Revision == t.revision: // so that a restart writes nothing
		return before
	}
	return v1alpha1.PlaneAddOnStatus{Phase: v1alpha1.AddOnProgressing, Message: "revision " + t.revision + " is being applied"}
}

func (p pass) before(name string) v1alpha1.PlaneAddOnStatus {
	for _, status := range p.hcp.Status.ControlPlaneAddOns {
		if status.Name == name {
			return status
		}
	}
	return v1alpha1.PlaneAddOnStatus{}
}
