package stateful_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardplane/shardplane/support/stateful"
)

func storage(size string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}
}

func claimOf(size, class string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		StorageClassName: volume(size, class).ClassName,
		Resources:        corev1.VolumeResourceRequirements{Requests: storage(size)},
	}}
}

func TestFitOf(t *testing.T) {
	type claim = corev1.PersistentVolumeClaim
	bound := func(requested, capacity string, edits ...func(*claim)) *claim {
		c := claimOf(requested, "a")
		c.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: storage(capacity)}
		for _, edit := range edits {
			edit(c)
		}
		return c
	}
	resize := func(status corev1.ClaimResourceStatus, to string) func(*claim) {
		return func(c *claim) {
			c.Status.AllocatedResources = storage(to)
			c.Status.AllocatedResourceStatuses = map[corev1.ResourceName]corev1.ClaimResourceStatus{corev1.ResourceStorage: status}
		}
	}
	const refused = corev1.PersistentVolumeClaimControllerResizeInfeasible
	grows, fixed := &storagev1.StorageClass{AllowVolumeExpansion: new(true)}, &storagev1.StorageClass{}
	for name, test := range map[string]struct {
		claim *claim
		class *storagev1.StorageClass
		want  stateful.Fit
	}{
		"equal, spelled otherwise":  {bound("2048Mi", "2048Mi"), nil, stateful.Fits},
		"larger":                    {bound("3Gi", "3Gi"), fixed, stateful.Fits},
		"bound to a larger volume":  {bound("1Gi", "5Gi"), fixed, stateful.Fits},
		"pending":                   {claimOf("2Gi", "a"), fixed, stateful.Fits},
		"another class":             {claimOf("2Gi", "b"), grows, stateful.Replace},
		"no class":                  {claimOf("2Gi", ""), nil, stateful.Replace},
		"a block device":            {bound("2Gi", "2Gi", func(c *claim) { c.Spec.VolumeMode = new(corev1.PersistentVolumeBlock) }), grows, stateful.Replace},
		"another access mode":       {bound("2Gi", "2Gi", func(c *claim) { c.Spec.AccessModes[0] = corev1.ReadOnlyMany }), grows, stateful.Replace},
		"small":                     {bound("1Gi", "1Gi"), grows, stateful.Expandable},
		"small, of a fixed class":   {bound("1Gi", "1Gi"), fixed, stateful.Replace},
		"small, its class gone":     {bound("1Gi", "1Gi"), nil, stateful.Replace},
		"requested":                 {bound("2Gi", "1Gi"), grows, stateful.Expanding},
		"refused by the driver":     {bound("2Gi", "1Gi", resize(refused, "2Gi")), grows, stateful.Replace},
		"refused by the node":       {bound("2Gi", "1Gi", resize(corev1.PersistentVolumeClaimNodeResizeInfeasible, "2Gi")), grows, stateful.Replace},
		"a larger size was refused": {bound("2Ti", "1Gi", resize(refused, "2Ti")), grows, stateful.Expandable},
		"and is being retried":      {bound("2Gi", "1Gi", resize(refused, "2Ti")), grows, stateful.Expanding},
		"the file system is left": {bound("2Gi", "1Gi", func(c *claim) {
			c.Status.Conditions = []corev1.PersistentVolumeClaimCondition{{Type: corev1.PersistentVolumeClaimFileSystemResizePending, Status: corev1.ConditionTrue}}
		}), grows, stateful.NeedsRestart},
	} {
		NewWithT(t).Expect(stateful.FitOf(claimOf("2Gi", "a"), test.claim, test.class)).To(Equal(test.want), name)
	}
	NewWithT(t).Expect(stateful.FitOf(claimOf("2Gi", ""), claimOf("2Gi", "b"), nil)).To(Equal(stateful.Fits), "a template without a class")
}
