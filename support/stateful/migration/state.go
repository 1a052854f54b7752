package migration

import (
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/support/component"
)

//go:embed assets
var assets embed.FS

// State is how far a migration has come. The zero State has nothing to migrate.
type State struct {
	migration  Migration
	gated      bool
	waitingFor string
	set        *appsv1.StatefulSet // the live one, while the Job should run
}

// Components gives c's StatefulSet its gate, if it needs one, and returns the components to build:
// c, and until the copy is done one named "<StatefulSet>-copy", whose status says what it waits for.
// Call it after whatever else changes c's StatefulSet.
func (s State) Components(c *component.Component) []*component.Component {
	if s.gated {
		c.Transform(s.addGate)
	} else {
		c.Transform(s.dropGate)
	}
	if s.waitingFor == "" {
		return []*component.Component{c}
	}
	templates, _ := fs.Sub(assets, "assets")
	running := s.set != nil
	copier := component.New(s.migration.name(), templates, s.values()).
		OnlyIf(running, "job.yaml", "network.yaml").
		ReadyIf(false, s.waitingFor)
	return []*component.Component{c, copier}
}

func (s State) addGate(objects []client.Object) ([]client.Object, error) {
	for _, obj := range objects {
		if set, ok := obj.(*appsv1.StatefulSet); ok && set.Name == s.migration.StatefulSet {
			return nil, s.migration.addGate(set)
		}
	}
	return nil, fmt.Errorf("migration: the component renders no StatefulSet %s", s.migration.StatefulSet)
}

// dropGate keeps an undo from bringing back a gate that nothing would release.
func (s State) dropGate(objects []client.Object) ([]client.Object, error) {
	name := s.migration.StatefulSet // the zero State has none
	for _, obj := range objects {
		if set, ok := obj.(*appsv1.StatefulSet); ok && (name == "" || set.Name == name) {
			removeGate(&set.Spec.Template.Spec)
		}
	}
	return nil, nil
}

type values struct {
	Name, JobName string
	Port          int
	Selector      map[string]string
	Replicas      *metav1.LabelSelector
	Pod           corev1.PodSpec
}

func (s State) values() values {
	if s.set == nil {
		return values{}
	}
	m, replica := s.migration, &s.set.Spec.Template.Spec
	pod := m.jobPod(replica, gateOf(replica))
	// A Job's template cannot change, so another template is another Job.
	encoded, _ := json.Marshal(pod)
	sum := sha256.Sum256(encoded)
	return values{
		Name: m.name(), JobName: fmt.Sprintf("%s-%.5s", m.name(), fmt.Sprintf("%x", sum)), Port: port,
		Selector: map[string]string{jobLabel: m.StatefulSet}, Replicas: s.set.Spec.Selector, Pod: pod,
	}
}
