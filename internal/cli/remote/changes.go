package remote

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/internal/kube/structdiff"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/component"
)

// meanings stand in for the annotations that Shardplane sets. The hash and the quota only repeat other changes.
var meanings = map[string]string{
	record.TemplateHashAnnotation:  "",
	"shardplane.io/quota-bytes":    "",
	record.RestartAnnotation:       "restart",
	component.ConfigHashAnnotation: "credentials",
}

// changes tells one pod template from the one before, in a few words for each difference.
func changes(before, after *corev1.PodTemplateSpec) []string {
	var found []string
	old, now := containers(before), containers(after)
	for _, name := range structdiff.Keys(old, now) {
		switch {
		case old[name] == nil:
			found = append(found, "added container "+name)
		case now[name] == nil:
			found = append(found, "removed container "+name)
		default:
			found = append(found, containerChanges(old[name], now[name])...)
		}
	}
	found = append(found, slices.DeleteFunc(structdiff.Fields(before.Spec, after.Spec), func(name string) bool {
		return len(found) > 0 && (name == "containers" || name == "initContainers")
	})...)
	for _, key := range structdiff.Keys(before.Labels, after.Labels) {
		found = append(found, "label "+key)
	}
	for _, key := range structdiff.Keys(before.Annotations, after.Annotations) {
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
	for _, name := range structdiff.Fields(*before, *after) {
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
