package podruntime

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components/etcd"
	"github.com/shardplane/shardplane/support/shard"
	"github.com/shardplane/shardplane/support/stateful"
)

// claimTemplate is nil for a shard in memory.
func (w Workload) claimTemplate() *corev1.PersistentVolumeClaim {
	if w.Set == nil || len(w.Set.Spec.VolumeClaimTemplates) == 0 {
		return nil
	}
	return &w.Set.Spec.VolumeClaimTemplates[0]
}

func className(claim *corev1.PersistentVolumeClaim) string {
	if claim == nil {
		return ""
	}
	return ptr.Deref(claim.Spec.StorageClassName, "")
}

// fit says how a member's claim compares with the one that a new member gets.
func (w Workload) fit(ordinal int) stateful.Fit {
	template, claim := w.claimTemplate(), w.Claims[ordinal]
	if template == nil || claim == nil {
		return stateful.Fits
	}
	return stateful.FitOf(template, claim, w.Classes[className(claim)])
}

// awaitsFileSystem reports whether a volume has grown, and its driver has had its time to grow the
// file system under a running pod.
func (w Workload) awaitsFileSystem(ordinal int) bool {
	return w.fit(ordinal) == stateful.NeedsRestart && slices.ContainsFunc(w.Claims[ordinal].Status.Conditions, func(c corev1.PersistentVolumeClaimCondition) bool {
		since := c.LastTransitionTime.Time
		return c.Type == corev1.PersistentVolumeClaimFileSystemResizePending && time.Since(since) > 3*time.Minute && w.Pods[ordinal].CreationTimestamp.Time.Before(since)
	})
}

// doomed reports whether a member's volume goes with its pod, because its claim has been deleted.
func (w Workload) doomed(ordinal int) bool {
	pod, claim := w.Pods[ordinal], w.Claims[ordinal]
	return claim != nil && claim.DeletionTimestamp != nil && pod != nil && pod.Spec.NodeName != "" && !etcd.InMemory(&pod.Spec)
}

// mustReplace reports whether a member has to give up its claim.
func (w Workload) mustReplace(ordinal int) bool {
	claim := w.Claims[ordinal]
	return w.doomed(ordinal) || claim != nil && claim.DeletionTimestamp == nil && w.fit(ordinal) == stateful.Replace
}

// firstBlocksOthers reports whether the StatefulSet's controller would make no pod but the first. It
// stops at a pod that lacks a claim of the template, and takes the first pod before all others.
func (w Workload) firstBlocksOthers() bool {
	return w.claimTemplate() != nil && w.Pods[0] != nil && etcd.InMemory(&w.Pods[0].Spec)
}

// missingClass names the class of new claims, if it does not exist.
func (w Workload) missingClass() string {
	if name := className(w.claimTemplate()); w.Classes[name] == nil {
		return name
	}
	return ""
}

// HasClaims reports whether any claim may hold data.
func (w Workload) HasClaims() bool {
	return slices.ContainsFunc(w.Claims[:], func(c *corev1.PersistentVolumeClaim) bool { return c != nil && c.Spec.VolumeName != "" })
}

// smallestVolume is the least that any bound claim has been given of what it asked for, or zero.
func (w Workload) smallestVolume() (smallest int64) {
	for _, claim := range w.Claims[:len(w.Pods)] {
		if claim == nil || claim.Status.Phase != corev1.ClaimBound {
			continue
		}
		size := min(claim.Spec.Resources.Requests.Storage().Value(), claim.Status.Capacity.Storage().Value())
		if smallest == 0 || size < smallest {
			smallest = size
		}
	}
	return smallest
}

// unusedClaims are those of members that have left, or have moved to memory.
func (w Workload) unusedClaims(s shard.Shard) (unused []*corev1.PersistentVolumeClaim) {
	for i, claim := range w.Claims {
		switch {
		case claim == nil || claim.DeletionTimestamp != nil:
		case i >= len(w.Pods), s.InMemory() && present(w.Pods[i]) && etcd.InMemory(&w.Pods[i].Spec):
			unused = append(unused, claim)
		}
	}
	return unused
}
