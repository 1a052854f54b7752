// Package podsettings applies a spec's pod settings to a pod template, and judges the result.
//
// It compares the template before and after, and accepts only what it knows to be harmless and can
// check as an API server would. So a field that Kubernetes adds is refused until it is listed here.
package podsettings

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// maxTemplateBytes keeps a workload, and each of its revisions, far below what an API server stores.
const maxTemplateBytes = 128 << 10

// Layer is one block of settings, which may be nil, and its place in the spec.
type Layer struct {
	Path     *field.Path
	Settings *v1alpha1.PodSettings
}

// Pod says what a template does not say of itself. Its main container is the first.
type Pod struct {
	// Layers apply in order.
	Layers []Layer
	// Volumes are ours although the template may not list them, as with a StatefulSet's claims.
	Volumes []string
	// Claims are members' data, which no added volume may name.
	Claims []string
	// Ports are listened on although no container declares them.
	Ports []int32
	// RaiseLimit lifts a memory limit that does not cover a volume in memory, rather than refuse it.
	// It is for a shard whose storage is not yet what the spec, and so the limit, is meant for.
	RaiseLimit bool
}

// HasSettings reports whether Apply has anything to do.
func (p Pod) HasSettings() bool {
	return slices.ContainsFunc(p.Layers, func(l Layer) bool { return l.Settings != nil })
}

// step is one field of the settings, or one patch.
type step struct {
	path *field.Path
	// sets is the part of the template that a field stands for. A patch has none.
	sets   string
	change func(*corev1.PodTemplateSpec) error
}

// Apply changes template, or leaves it alone and returns why the settings are refused.
func (p Pod) Apply(template *corev1.PodTemplateSpec) field.ErrorList {
	steps := p.steps(template.Spec.Containers[0].Name)
	if len(steps) == 0 {
		return nil
	}
	var errs field.ErrorList
	states := []*corev1.PodTemplateSpec{template}
	for i, s := range steps {
		next := states[i].DeepCopy()
		if err := s.run(next); err != nil {
			errs, next = append(errs, field.Forbidden(s.path, err.Error())), states[i]
		}
		oursFirst(template, next)
		states = append(states, next)
	}
	// Only the last state must be sound. Each of its faults is laid to the step that brought it in.
	result, faults := p.judge(template, states[len(steps)])
	for i := len(steps) - 1; i >= 0 && len(faults) > 0; i-- {
		_, earlier := p.judge(template, states[i])
		faults = slices.DeleteFunc(faults, func(f fault) bool {
			brought := !slices.Contains(earlier, f)
			if brought {
				errs = append(errs, steps[i].blame(f))
			}
			return brought
		})
	}
	if len(errs) == 0 {
		*template = *result
	}
	return errs
}

func (p Pod) steps(main string) (steps []step) {
	for _, layer := range p.Layers {
		s := layer.Settings
		if s == nil {
			continue
		}
		add := func(given bool, name, sets string, change func(*corev1.PodTemplateSpec)) {
			if given {
				steps = append(steps, step{layer.Path.Child(name), sets, func(t *corev1.PodTemplateSpec) error { change(t); return nil }})
			}
		}
		add(len(s.Labels) > 0, "labels", "metadata.labels", func(t *corev1.PodTemplateSpec) { t.Labels = labels.Merge(t.Labels, s.Labels) })
		add(len(s.Annotations) > 0, "annotations", "metadata.annotations", func(t *corev1.PodTemplateSpec) {
			t.Annotations = labels.Merge(t.Annotations, s.Annotations)
		})
		add(s.PriorityClassName != "", "priorityClassName", "spec.priorityClassName", func(t *corev1.PodTemplateSpec) {
			t.Spec.PriorityClassName = s.PriorityClassName
		})
		add(s.Resources != nil, "resources", fmt.Sprintf("spec.containers[%s].resources", main), func(t *corev1.PodTemplateSpec) {
			if c := find(t.Spec.Containers, main, containerName); c != nil {
				s.Resources.DeepCopyInto(&c.Resources)
			}
		})
		for i, patch := range s.Patches {
			steps = append(steps, step{path: layer.Path.Child("patches").Index(i), change: func(t *corev1.PodTemplateSpec) error { return applyPatch(t, patch) }})
		}
	}
	return steps
}

func (s step) run(template *corev1.PodTemplateSpec) error {
	if err := s.change(template); err != nil {
		return err
	}
	data, err := json.Marshal(template)
	if len(data) > maxTemplateBytes {
		return fmt.Errorf("it makes the pod template %d KiB, and the limit is %d KiB; move long text into a ConfigMap", len(data)>>10, maxTemplateBytes>>10)
	}
	return err
}

func (s step) blame(f fault) *field.Error {
	err := field.Forbidden(s.path, f.place+": "+f.message)
	if rest, own := strings.CutPrefix(f.place, s.sets); own && s.sets != "" {
		err.Field, err.Detail = err.Field+rest, f.message
	}
	return err
}

// oursFirst undoes a strategic merge's habit of putting new items first, which would make a sidecar
// the container that kubectl talks to, and would move what a later JSON patch counts to.
func oursFirst(before, after *corev1.PodTemplateSpec) {
	containers := func(ours, all []corev1.Container) {
		keepAhead(ours, all, containerName)
		for _, own := range ours {
			if c := find(all, own.Name, containerName); c != nil {
				keepAhead(own.Env, c.Env, variableName)
				keepAhead(own.VolumeMounts, c.VolumeMounts, mountPath)
			}
		}
	}
	containers(before.Spec.InitContainers, after.Spec.InitContainers)
	containers(before.Spec.Containers, after.Spec.Containers)
	keepAhead(before.Spec.Volumes, after.Spec.Volumes, volumeName)
}

func keepAhead[T any](ours, all []T, key func(T) string) {
	rank := func(item T) int {
		if i := slices.IndexFunc(ours, func(own T) bool { return key(own) == key(item) }); i >= 0 {
			return i
		}
		return len(ours)
	}
	slices.SortStableFunc(all, func(a, b T) int { return rank(a) - rank(b) })
}

func find[T any](items []T, name string, key func(T) string) *T {
	if i := slices.IndexFunc(items, func(item T) bool { return key(item) == name }); i >= 0 {
		return &items[i]
	}
	return nil
}

func containerName(c corev1.Container) string         { return c.Name }
func variableName(v corev1.EnvVar) string             { return v.Name }
func mountPath(m corev1.VolumeMount) string           { return m.MountPath }
func volumeName(v corev1.Volume) string               { return v.Name }
func secretName(r corev1.LocalObjectReference) string { return r.Name }
