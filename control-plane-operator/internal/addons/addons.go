// Package addons keeps each ControlPlaneAddOn on the planes that it selects.
//
// A plane's pass only decides which revision of an add-on the plane is to have. A job for each add-on and
// plane then renders and applies that, so a broken add-on holds up neither the plane nor another add-on.
// Progress lives in one ConfigMap for each, the installation.
package addons

import (
	"context"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/addons/addonplan"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podruntime"
	"github.com/shardplane/shardplane/internal/reconcile/jobs"
	"github.com/shardplane/shardplane/internal/reconcile/waves"
	"github.com/shardplane/shardplane/support/component"
)

const (
	fieldManager = "shardplane-addon"
	// concurrentRounds leaves the processors to the planes.
	concurrentRounds = 4
)

// Manager serves all planes of one operator.
type Manager struct {
	env    *podruntime.Env
	wake   func(namespace string)
	engine *component.Engine[*corev1.ConfigMap]
	jobs   *jobs.Runner[trigger, outcome]

	mu       sync.Mutex
	rollouts map[string]*rollout
	// changes counts, by namespace and add-on, the changes to objects that a job has made.
	changes map[string]map[string]int
}

// New returns a manager whose jobs end with ctx. wake asks for a pass over a plane.
func New(ctx context.Context, env *podruntime.Env, wake func(namespace string)) *Manager {
	gate := jobs.NewGate(concurrentRounds, 2*time.Second, func(string) bool { return false })
	return &Manager{
		env: env, wake: wake,
		engine: &component.Engine[*corev1.ConfigMap]{
			Client: env.Client, Live: env.Live, FieldManager: fieldManager, Optional: env.Engine.Optional, Absent: env.Engine.Absent,
		},
		jobs:     jobs.NewRunner[trigger, outcome](ctx, jobs.Options{Wake: wake, Jitter: 0.2}).Behind(gate),
		rollouts: map[string]*rollout{},
		changes:  map[string]map[string]int{},
	}
}

// Notice is told of each change to an object in a plane's namespace, before the plane's pass.
// It goes by the name, as an event has no labels.
func (m *Manager) Notice(object client.Object) {
	name := strings.TrimPrefix(object.GetName(), "shardplane-")
	if !strings.HasPrefix(name, addonplan.Stem("")) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	counts := m.changes[object.GetNamespace()]
	for addOn := range counts {
		if addonplan.Owns(addOn, name) {
			counts[addOn]++
		}
	}
}

func (m *Manager) changesTo(key jobs.Key) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.changes[key.Namespace] == nil {
		m.changes[key.Namespace] = map[string]int{}
	}
	counts := m.changes[key.Namespace]
	counts[key.Name] = max(counts[key.Name], 1) // Notice counts only those that are there
	return counts[key.Name]
}

// Forget is for a namespace whose plane is going, or has gone.
func (m *Manager) Forget(namespace string) {
	m.jobs.Stop(namespace)
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.changes, namespace)
	for _, r := range m.rollouts {
		r.leave(namespace)
	}
}

// rolloutOf begins a new one for each edit, in which no plane has a turn until all have told how they stand.
func (m *Manager) rolloutOf(ctx context.Context, addOn *v1alpha1.ControlPlaneAddOn) (*rollout, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r := m.rollouts[addOn.Name]; r != nil && r.uid == addOn.UID && r.generation >= addOn.Generation {
		return r, nil
	}
	var planes v1alpha1.HostedControlPlaneList
	if err := m.env.Client.List(ctx, &planes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	selected := sets.New[string]()
	for i := range planes.Items {
		if hcp := &planes.Items[i]; Concerns(addOn, hcp) {
			selected.Insert(hcp.Namespace)
			m.wake(hcp.Namespace) // its pass for this edit may have come before there was a rollout to tell
		}
	}
	r := &rollout{uid: addOn.UID, generation: addOn.Generation, fleet: waves.Fleet{
		Limit:      int(*addOn.Spec.Rollout.MaxPlanes),
		Wake:       m.wake,
		Namespaces: func() (sets.Set[string], error) { return selected, nil },
	}}
	m.rollouts[addOn.Name] = r
	return r, nil
}

func (m *Manager) endRollout(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.rollouts, name)
}
