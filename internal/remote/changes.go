package remote

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/shardplane/shardplane/internal/record"
	"github.com/shardplane/shardplane/support/component"
)

// meanings stand in for the annotations that Shardplane sets. The hash only repeats the other changes.
var meanings = map[string]string{
	record.TemplateHashAnnotation:  "",
	record.RestartAnnotation:       "restart",
	component.ConfigHashAnnotation: "credentials",
}

// changes tells one pod template from the one before, in a few words for each difference.
func changes(before, after *corev1.PodTemplateSpec) []string {
	var found []string
	old, now := containers(before), containers(after)
	for _, name := range differing(old, now) {
		switch {
		case old[name] == nil:
			found = append(found, "added container "+name)
		case now[name] == nil:
			found = append(found, "removed container "+name)
		default:
			found = append(found, containerChanges(old[name], now[name])...)
		}
	}
	found = append(found, slices.DeleteFunc(changedFields(before.Spec, after.Spec), func(name string) bool {
		return len(found) > 0 && (name == "containers" || name == "initContainers")
	})...)
	for _, key := range differing(before.Labels, after.Labels) {
		found = append(found, "label "+key)
	}
	for _, key := range differing(before.Annotations, after.Annotations) {
		if meaning, ours := meanings[key]; !ours {
			found = append(found, "annotation "+key)
		} else if meaning != "" {
			found = append(found, meaning)
		}
	}
	return found
}

func containers(t *corev1.PodTemplateSpec) map[string]*corev1.Container {
	byName := map[string]*corev1.Container{}
	for _, c := range slices.Concat(t.Spec.InitContainers, t.Spec.Containers) {
		byName[c.Name] = &c
	}
	return byName
}

func containerChanges(before, after *corev1.Container) (found []string) {
	for _, name := range changedFields(*before, *after) {
		switch added := slices.DeleteFunc(slices.Clone(after.Args), func(arg string) bool { return slices.Contains(before.Args, arg) }); {
		case name == "image":
			name += " " + after.Image
		case name == "args" && len(added) == 1:
			name = added[0]
		}
		found = append(found, after.Name+" "+name)
	}
	return found
}

func differing[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool {
		x, inA := a[key]
		y, inB := b[key]
		return inA == inB && equality.Semantic.DeepEqual(x, y)
	})
}

// changedFields gives the JSON names of the fields in which two structs differ.
func changedFields[T any](a, b T) (names []string) {
	for field, value := range reflect.ValueOf(a).Fields() {
		if !equality.Semantic.DeepEqual(value.Interface(), reflect.ValueOf(b).FieldByIndex(field.Index).Interface()) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			names = append(names, name)
		}
	}
	return names
}
