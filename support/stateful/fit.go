package stateful

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"
)

// Fit says what it takes to make an existing claim what its template asks for.
type Fit string

const (
	// Fits means nothing: the claim is of the right kind and at least as large.
	Fits Fit = "Fits"
	// Expandable means that the claim's request must change, which its class allows once it is bound.
	Expandable Fit = "Expandable"
	// Expanding means that the request has changed, and the volume has not grown yet.
	Expanding Fit = "Expanding"
	// NeedsRestart means that the volume has grown and its file system has not. Most drivers
	// catch up by themselves within minutes; the others do when the pod restarts.
	NeedsRestart Fit = "NeedsRestart"
	// Replace means that only a new claim will do.
	Replace Fit = "Replace"
)

// FitOf compares a claim with its template. Class is the claim's, or nil if it has none or that is
// gone. A template that names no class accepts any. Whether the claim works is another question,
// which [component.ClaimHealth] answers.
func FitOf(template, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) Fit {
	fit, _ := explainFit(template, claim, class)
	return fit
}

// explainFit adds the rest of a sentence about the claim.
func explainFit(template, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) (Fit, string) {
	if difference := differenceInKind(template.Spec, claim.Spec); difference != "" {
		return Replace, difference
	}
	wanted, requested, capacity := template.Spec.Resources.Requests.Storage(), claim.Spec.Resources.Requests.Storage(), claim.Status.Capacity.Storage()
	if capacity.IsZero() {
		capacity = requested
	}
	if capacity.Cmp(*wanted) >= 0 {
		return Fits, ""
	}
	short := fmt.Sprintf("has %s of %s", capacity, wanted)
	expandable := class != nil && ptr.Deref(class.AllowVolumeExpansion, false)
	resize := claim.Status.AllocatedResourceStatuses[corev1.ResourceStorage]
	refused := resize == corev1.PersistentVolumeClaimControllerResizeInfeasible
	// A size that the driver refused says nothing about a smaller one.
	mayRetry := refused && expandable && claim.Status.AllocatedResources.Storage().Cmp(*wanted) > 0
	switch {
	case mayRetry && requested.Cmp(*wanted) == 0:
		return Expanding, short + " and is being expanded"
	case !mayRetry && (refused || resize == corev1.PersistentVolumeClaimNodeResizeInfeasible):
		return Replace, short + ", and its driver cannot expand it"
	case mayRetry, requested.Cmp(*wanted) < 0 && expandable:
		return Expandable, short + " and is to be expanded"
	case requested.Cmp(*wanted) < 0 && class == nil:
		return Replace, short + ", and no StorageClass that could expand it"
	case requested.Cmp(*wanted) < 0:
		return Replace, fmt.Sprintf("%s, and its StorageClass %s allows no expansion", short, class.Name)
	case slices.ContainsFunc(claim.Status.Conditions, awaitsFileSystem):
		return NeedsRestart, short + " until its file system grows, at the latest when its pod restarts"
	}
	return Expanding, short + " and is being expanded"
}

func awaitsFileSystem(c corev1.PersistentVolumeClaimCondition) bool {
	return c.Type == corev1.PersistentVolumeClaimFileSystemResizePending && c.Status == corev1.ConditionTrue
}

func differenceInKind(wanted, found corev1.PersistentVolumeClaimSpec) string {
	if class := ptr.Deref(found.StorageClassName, ""); wanted.StorageClassName != nil && *wanted.StorageClassName != class {
		return fmt.Sprintf("has the StorageClass %q, not %q", class, *wanted.StorageClassName)
	}
	if got, want := volumeMode(found), volumeMode(wanted); got != want {
		return fmt.Sprintf("has the volume mode %s, not %s", got, want)
	}
	for _, mode := range wanted.AccessModes {
		if !slices.Contains(found.AccessModes, mode) {
			return "lacks the access mode " + string(mode)
		}
	}
	return ""
}

func volumeMode(spec corev1.PersistentVolumeClaimSpec) corev1.PersistentVolumeMode {
	return ptr.Deref(spec.VolumeMode, corev1.PersistentVolumeFilesystem)
}
