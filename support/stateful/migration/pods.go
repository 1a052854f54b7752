package migration

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const (
	gateName = "migration-gate"
	// jobLabel selects the Job's pod. Its value is the StatefulSet's name.
	jobLabel = "shardplane.io/copies-for"
	port     = 8443

	secretVolume = "migration-key"
	volumeDir    = "/migration/volume"
	secretDir    = "/migration/key"
)

// addGate puts the gate before all other init containers, which may need the data.
func (m Migration) addGate(set *appsv1.StatefulSet) error {
	pod := &set.Spec.Template.Spec
	user := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == m.Volume })
	})
	switch {
	case user < 0:
		return fmt.Errorf("migration: no container mounts the volume %q", m.Volume)
	case m.claimOf(set, set.Name) == "":
		return fmt.Errorf("migration: the volume %q is neither a claim template nor a claim", m.Volume)
	case mounts(pod, m.Claim):
		return fmt.Errorf("migration: the StatefulSet mounts the old claim %s; give it a new one", m.Claim)
	}
	removeGate(pod)
	like := pod.Containers[user].DeepCopy()
	gate := corev1.Container{
		Name:                     gateName,
		Image:                    cmp.Or(m.Image, like.Image),
		ImagePullPolicy:          like.ImagePullPolicy,
		Command:                  []string{m.Program, gateCommand, volumeDir, secretDir, fmt.Sprintf("%s:%d", m.name(), port)},
		Resources:                corev1.ResourceRequirements{Requests: like.Resources.Requests, Limits: like.Resources.Limits},
		SecurityContext:          cmp.Or(m.SecurityContext, like.SecurityContext),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		VolumeMounts:             m.volumeMounts(false),
	}
	pod.InitContainers = slices.Insert(pod.InitContainers, 0, gate)
	// Optional, so that a marked replica starts whatever became of the Secret.
	pod.Volumes = append(pod.Volumes, m.secretVolume(true))
	// By default the kubelet would add group access to every file at each start.
	if security := pod.SecurityContext; security != nil && security.FSGroup != nil && security.FSGroupChangePolicy == nil {
		security.FSGroupChangePolicy = new(corev1.FSGroupChangeOnRootMismatch)
	}
	return nil
}

// removeGate is for a template from the revision history, which has the gate of its time.
func removeGate(pod *corev1.PodSpec) {
	pod.InitContainers = slices.DeleteFunc(pod.InitContainers, func(c corev1.Container) bool { return c.Name == gateName })
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == secretVolume })
}

// jobPod derives the Job's pod from the replicas' template. It has no affinity or node selector:
// the old volume decides where it runs.
func (m Migration) jobPod(replica *corev1.PodSpec, gate *corev1.Container) corev1.PodSpec {
	security := replica.SecurityContext.DeepCopy()
	if security != nil && security.FSGroup != nil {
		// An fsGroup would allow the kubelet to change the old files.
		security.SupplementalGroups = append(security.SupplementalGroups, *security.FSGroup)
		security.FSGroup, security.FSGroupChangePolicy = nil, nil
	}
	sender := *gate.DeepCopy()
	sender.Name = "send"
	sender.Command = []string{m.Program, sendCommand, volumeDir, secretDir, fmt.Sprintf(":%d", port)}
	sender.VolumeMounts = m.volumeMounts(true)
	old := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: m.Claim, ReadOnly: true}}
	return corev1.PodSpec{
		Containers:                   []corev1.Container{sender},
		Volumes:                      []corev1.Volume{{Name: m.Volume, VolumeSource: old}, m.secretVolume(false)},
		RestartPolicy:                corev1.RestartPolicyOnFailure,
		AutomountServiceAccountToken: new(false),
		SecurityContext:              security,
		HostUsers:                    replica.HostUsers,
		ServiceAccountName:           replica.ServiceAccountName,
		ImagePullSecrets:             replica.ImagePullSecrets,
		PriorityClassName:            replica.PriorityClassName,
		Tolerations:                  replica.Tolerations,
		// It shares the plan's labels with the replicas. Never ready, it stays out of their Services.
		ReadinessGates: []corev1.PodReadinessGate{{ConditionType: "shardplane.io/never"}},
	}
}

func (m Migration) volumeMounts(readOnly bool) []corev1.VolumeMount {
	return []corev1.VolumeMount{
		{Name: m.Volume, MountPath: volumeDir, ReadOnly: readOnly},
		{Name: secretVolume, MountPath: secretDir, ReadOnly: true},
	}
}

func (m Migration) secretVolume(optional bool) corev1.Volume {
	source := &corev1.SecretVolumeSource{SecretName: m.name(), Optional: &optional}
	return corev1.Volume{Name: secretVolume, VolumeSource: corev1.VolumeSource{Secret: source}}
}

// claimOf returns the claim behind a replica's volume, or "" if it has none.
func (m Migration) claimOf(set *appsv1.StatefulSet, pod string) string {
	if slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(c corev1.PersistentVolumeClaim) bool { return c.Name == m.Volume }) {
		return m.Volume + "-" + pod
	}
	for _, v := range set.Spec.Template.Spec.Volumes {
		if v.Name == m.Volume && v.PersistentVolumeClaim != nil {
			return v.PersistentVolumeClaim.ClaimName
		}
	}
	return ""
}

func mounts(pod *corev1.PodSpec, claim string) bool {
	return slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim
	})
}

func gateOf(pod *corev1.PodSpec) *corev1.Container {
	if i := slices.IndexFunc(pod.InitContainers, func(c corev1.Container) bool { return c.Name == gateName }); i >= 0 {
		return &pod.InitContainers[i]
	}
	return nil
}
