package migration

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// skipAnnotation on the Secret is the user's consent to go on without the old claim's files.
const skipAnnotation = "shardplane.io/skip-copy"

// checkSurvives fails if the removal of the Deployment would take the old claim with it. That is an
// error and not a wait, because the engine may prune the Deployment as soon as a plan is applied.
func (m Migration) checkSurvives(old *corev1.PersistentVolumeClaim, o observed) error {
	d := o.deployment
	if d == nil || !mounts(&d.Spec.Template.Spec, m.Claim) {
		return nil
	}
	if old.DeletionTimestamp != nil {
		return fmt.Errorf("it is being deleted, and would go with the pods of Deployment %s; set the reclaim policy of its volume %s to Retain, "+
			"stop those pods, and bind a new claim of the same name to that volume", d.Name, old.Spec.VolumeName)
	}
	leaving := sets.New(d.UID)
	for _, ref := range d.OwnerReferences {
		if ref.UID != o.owner {
			leaving.Insert(ref.UID)
		}
	}
	for _, set := range o.replicaSets {
		if mounts(&set.Spec.Template.Spec, m.Claim) {
			leaving.Insert(set.UID)
		}
	}
	for _, pod := range o.pods {
		if mounts(&pod.Spec, m.Claim) {
			leaving.Insert(pod.UID)
		}
	}
	for _, ref := range old.OwnerReferences {
		if leaving.Has(ref.UID) {
			return fmt.Errorf("the garbage collector would delete it with its owner, %s %s; remove that entry from the claim's metadata.ownerReferences", ref.Kind, ref.Name)
		}
	}
	return nil
}

// hasCopy reports whether some replica, present or former, got the old claim's files.
func (m Migration) hasCopy(o observed) bool {
	if o.set == nil {
		return false
	}
	stem := m.claimOf(o.set, o.set.Name)
	filled := func(claim corev1.PersistentVolumeClaim) bool {
		ordinal, numbered := strings.CutPrefix(claim.Name, stem+"-")
		return isFilled(&claim) && (claim.Name == stem || numbered && !strings.Contains(ordinal, "-"))
	}
	passed := func(pod string) bool { return hasPassed(find(o.pods, pod)) }
	return slices.ContainsFunc(o.claims, filled) || slices.ContainsFunc(replicasOf(o.set), passed)
}

func (m Migration) lostClaim(namespace string) string {
	return fmt.Sprintf("claim %s, which is gone though no replica has a copy; restore it, or go on without its files: kubectl annotate secret -n %s %s %s=true",
		m.Claim, namespace, m.name(), skipAnnotation)
}
