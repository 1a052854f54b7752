package addons

import (
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/reconcile/waves"
)

// Selects reports whether an add-on is for a plane. One whose selector is invalid is for none.
func Selects(addOn *v1alpha1.ControlPlaneAddOn, plane metav1.Object) bool {
	selector, err := metav1.LabelSelectorAsSelector(&addOn.Spec.PlaneSelector)
	return err == nil && selector.Matches(labels.Set(plane.GetLabels()))
}

// Concerns reports whether an add-on is for a plane, or is still on it.
func Concerns(addOn *v1alpha1.ControlPlaneAddOn, hcp *v1alpha1.HostedControlPlane) bool {
	has := slices.ContainsFunc(hcp.Status.ControlPlaneAddOns, func(s v1alpha1.PlaneAddOnStatus) bool { return s.Name == addOn.Name })
	return has || Selects(addOn, hcp)
}

// rollout hands out the turns for one generation of an add-on.
type rollout struct {
	uid        types.UID
	generation int64
	fleet      waves.Fleet
	// granted has the planes whose turn has begun, which their installations may not say yet.
	granted sync.Map
}

// candidate is how a plane stands towards the revision that it is to have, which may be noRevision.
type candidate struct {
	wave int
	// updated says that its installation has that revision.
	updated bool
	turn    turn
	// isNew says that it has only just been made, and has no installation.
	isNew bool
	// A plane that is neither paused nor asleep serves or does not, and is well if nothing is degraded either.
	paused, asleep, serves, well bool
}

// standing is pure.
func (c candidate) standing(granted bool) waves.State {
	switch {
	case c.paused, c.updated && c.turn == "":
		return waves.Exempt
	case c.updated && (c.turn == failing || !c.serves && !c.asleep):
		return waves.Failing
	case c.asleep, c.isNew && !c.serves && !granted:
		return waves.Exempt
	// A turn that has not ended goes on with the next revision, which may be the cure.
	case c.turn != "", granted:
		return waves.Rolling
	case c.well, c.isNew:
		return waves.Waiting
	}
	return waves.Unsettled
}

// ask returns Begin for a plane that may go to that revision, and else what it waits for.
func (r *rollout) ask(namespace string, c candidate) waves.Answer {
	_, granted := r.granted.Load(namespace)
	state := c.standing(granted)
	r.report(namespace, waves.Standing{Wave: c.wave, State: state})
	switch {
	case c.updated:
		r.granted.Delete(namespace)
		return waves.Begin
	case state == waves.Exempt:
		r.granted.Delete(namespace)
		return waves.AwaitHealth
	case state == waves.Rolling:
		return waves.Begin
	}
	answer := r.fleet.Ask(namespace)
	// A new plane has nothing to lose, and may be of no use without the add-on.
	if c.isNew && r.fleet.Limit > 0 && (answer == waves.AwaitWave || answer == waves.AwaitTurn) {
		answer = waves.Begin
		r.report(namespace, waves.Standing{Wave: c.wave, State: waves.Rolling})
	}
	if answer == waves.Begin {
		r.granted.Store(namespace, true)
	}
	return answer
}

func (r *rollout) leave(namespace string) {
	r.granted.Delete(namespace)
	r.report(namespace, waves.Standing{})
}

func (r *rollout) report(namespace string, s waves.Standing) {
	_ = r.fleet.Report(namespace, s) // only its list of namespaces could fail, and that is at hand
}

// waits name no other plane, whose owner may be another.
var waits = map[waves.Answer]string{
	waves.AwaitWave:   "an earlier wave takes it first",
	waves.AwaitTurn:   "other planes of this wave take it first",
	waves.AwaitHealth: "the plane takes it once it is available and not degraded",
	waves.Halted:      "it is failing on a plane that took it",
}
