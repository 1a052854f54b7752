package component

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// PodDefaults fill in what a pod template leaves out, field by field and before its adapters run. With
// them a pod passes the restricted Pod Security level and has a read-only root, unless it says otherwise.
type PodDefaults struct {
	// RunAsUser, RunAsGroup and FSGroup are left to the image and to admission if they are nil.
	RunAsUser, RunAsGroup, FSGroup *int64

	// A template that has one of these, even an empty one, keeps its own.
	NodeSelector     map[string]string
	Tolerations      []corev1.Toleration
	ImagePullSecrets []corev1.LocalObjectReference
}

func (d PodDefaults) fill(pod *corev1.PodSpec) {
	if pod.NodeSelector == nil {
		pod.NodeSelector = maps.Clone(d.NodeSelector)
	}
	if pod.Tolerations == nil {
		pod.Tolerations = slices.Clone(d.Tolerations)
	}
	if pod.ImagePullSecrets == nil {
		pod.ImagePullSecrets = slices.Clone(d.ImagePullSecrets)
	}
	s := cmp.Or(pod.SecurityContext, &corev1.PodSecurityContext{})
	s.RunAsUser = cmp.Or(s.RunAsUser, d.RunAsUser)
	s.RunAsGroup = cmp.Or(s.RunAsGroup, d.RunAsGroup)
	s.FSGroup = cmp.Or(s.FSGroup, d.FSGroup)
	s.RunAsNonRoot = cmp.Or(s.RunAsNonRoot, new(!isRoot(s.RunAsUser)))
	s.SeccompProfile = cmp.Or(s.SeccompProfile, &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault})
	pod.SecurityContext = s.DeepCopy() // an adapter may write through its pointers
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			restrict(&containers[i])
		}
	}
}

func restrict(c *corev1.Container) {
	c.TerminationMessagePolicy = cmp.Or(c.TerminationMessagePolicy, corev1.TerminationMessageFallbackToLogsOnError)
	c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	s := c.SecurityContext
	if isRoot(s.RunAsUser) {
		s.RunAsNonRoot = cmp.Or(s.RunAsNonRoot, new(false))
	}
	if ptr.Deref(s.Privileged, false) {
		return // an apiserver refuses that together with the rest
	}
	s.AllowPrivilegeEscalation = cmp.Or(s.AllowPrivilegeEscalation, new(false))
	s.ReadOnlyRootFilesystem = cmp.Or(s.ReadOnlyRootFilesystem, new(true))
	s.Capabilities = cmp.Or(s.Capabilities, &corev1.Capabilities{})
	if s.Capabilities.Drop == nil {
		s.Capabilities.Drop = []corev1.Capability{"ALL"}
	}
}

func isRoot(user *int64) bool { return user != nil && *user == 0 }
