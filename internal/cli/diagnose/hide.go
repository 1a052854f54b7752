package diagnose

import (
	"bytes"
	"cmp"
	"iter"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
)

const (
	redacted = "REDACTED"
	// minHidden keeps a value such as "true" from being struck out of every log.
	minHidden = 8
)

var ownContainers = []string{
	"etcd", "etcd-defrag", "prepare-member", "wait-for-etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler",
	"router", "konnectivity-server", "shardplane-relay", "mover", "backup", "restore",
}

// IsOwn reports whether a container is Shardplane's, so that it is known what it is told and logs.
func IsOwn(container string) bool { return slices.Contains(ownContainers, container) }

func (b *Bundle) hide(value string) string {
	if len(value) >= minHidden {
		b.hidden = append(b.hidden, value)
	}
	return redacted
}

// hideFields goes by the names of fields, so that it finds every copy of a part of the spec, and parts yet to come.
func (b *Bundle) hideFields(n *yaml.Node) {
	for i, child := range n.Content {
		var field string
		if n.Kind == yaml.MappingNode && i%2 == 1 {
			field = n.Content[i-1].Value
		}
		switch {
		case field == "patches" || field == "managedFields": // pods show what patches did
			child.Content = nil
		case field == "flags":
			for name, value := range entries(child) {
				b.flags = append(b.flags, "--"+name)
				value.SetString(b.hide(value.Value))
			}
		case field == "annotations" || strings.HasSuffix(field, "Annotations"):
			for key, value := range entries(child) {
				if domain, _, _ := strings.Cut(key, "/"); !strings.HasSuffix("."+domain, ".shardplane.io") {
					value.SetString(redacted)
				}
			}
		case field == "args" || field == "command":
			for _, arg := range child.Content {
				if name, _, _ := strings.Cut(arg.Value, "="); slices.Contains(b.flags, name) {
					arg.SetString(name + "=" + redacted)
				}
			}
		default:
			b.hideFields(child)
		}
	}
}

func entries(mapping *yaml.Node) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) {
		for pair := range slices.Chunk(mapping.Content, 2) {
			if len(pair) < 2 || !yield(pair[0].Value, pair[1]) {
				return
			}
		}
	}
}

// HidePod takes out the values of variables, and all that a user's container is told.
func (b *Bundle) HidePod(pod *corev1.Pod) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i, c := range containers {
			for j, variable := range c.Env {
				if variable.Value != "" {
					c.Env[j].Value = b.hide(variable.Value)
				}
			}
			if !IsOwn(c.Name) {
				containers[i] = corev1.Container{Name: c.Name, Image: c.Image, Env: c.Env, Resources: c.Resources, VolumeMounts: c.VolumeMounts}
			}
		}
	}
	pod.Spec.EphemeralContainers, pod.Status.EphemeralContainerStatuses = nil, nil
	// A message may be the end of a log, with audit events in it.
	for _, s := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		for _, ended := range []*corev1.ContainerStateTerminated{s.State.Terminated, s.LastTerminationState.Terminated} {
			if ended != nil {
				ended.Message = ""
			}
		}
	}
}

// forms match secrets wherever they stand. The first group stays.
var forms = []*regexp.Regexp{
	regexp.MustCompile(`(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`),
	regexp.MustCompile(`()eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*`),
	regexp.MustCompile(`()AGE-SECRET-KEY-[A-Z0-9-]+`),
	regexp.MustCompile(`(?i)(bearer )[\w.~+/=-]{16,}`),
	regexp.MustCompile(`(\b[a-z0-9]{6}\.)[a-z0-9]{16}\b`),
	regexp.MustCompile(`(://[^/\s:@]+:)[^/\s@]+`),
	regexp.MustCompile(`(?i)([?&][\w-]*(?:signature|credential|token|password|sig)=)[^&\s"]+`),
}

func (b *Bundle) scrub(text []byte) []byte {
	// The longest first, as one value may be part of another.
	slices.SortFunc(b.hidden, func(x, y string) int { return cmp.Or(cmp.Compare(len(y), len(x)), cmp.Compare(x, y)) })
	b.hidden = slices.Compact(b.hidden)
	for _, value := range b.hidden {
		text = bytes.ReplaceAll(text, []byte(value), []byte(redacted))
	}
	for _, form := range forms {
		text = form.ReplaceAll(text, []byte("${1}"+redacted))
	}
	return text
}
