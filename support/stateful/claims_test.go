package stateful_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardplane/shardplane/support/stateful"
)

func (c *cluster) requested() []string {
	var sizes []string
	for _, claim := range c.claims() {
		sizes = append(sizes, claim.Spec.Resources.Requests.Storage().String())
	}
	return sizes
}

func TestClaimsGrowInPlace(t *testing.T) {
	c := newCluster(t)
	c.settle(withClaims("1Gi", elastic))
	c.freeze()
	larger := withClaims("2Gi", elastic)
	c.await(larger, "data-db-0 has 1Gi of 2Gi and is being expanded", "data-db-2 has 1Gi of 2Gi and is being expanded")
	c.Expect(c.requested()).To(HaveExactElements("2Gi", "2Gi", "2Gi"))
	c.growVolumes()
	c.settle(larger)
}

func TestClaimsThatCannotFollowAreNamedAndLeft(t *testing.T) {
	c := newCluster(t)
	c.settle(withClaims("1Gi", rigid))
	c.freeze()
	for want, d := range map[string]db{
		"PersistentVolumeClaim/data-db-1 has 1Gi of 2Gi, and its StorageClass rigid allows no expansion": withClaims("2Gi", rigid),
		`PersistentVolumeClaim/data-db-1 has the StorageClass "rigid", not "elastic"`:                    withClaims("1Gi", elastic),
	} {
		c.Eventually(func(g Gomega) {
			report, err := c.try(d.component())
			c.Expect(err).NotTo(HaveOccurred())
			g.Expect(report.Components[0]).To(And(HaveField("Ready", true), HaveField("Settled", false), HaveField("Message", ContainSubstring(want))))
			g.Expect(c.requests).To(BeEmpty())
		}).Should(Succeed())
	}
	c.Expect(c.requested()).To(HaveExactElements("1Gi", "1Gi", "1Gi"))
}

func TestAnExpansionOverTheQuotaIsOnlyAMessage(t *testing.T) {
	c := newCluster(t)
	c.settle(withClaims("1Gi", elastic))
	full := corev1.ResourceList{corev1.ResourceRequestsStorage: resource.MustParse("3Gi")}
	quota := &corev1.ResourceQuota{ObjectMeta: c.meta("disk"), Spec: corev1.ResourceQuotaSpec{Hard: full}}
	c.Expect(c.admin.Create(t.Context(), quota)).To(Succeed())
	quota.Status = corev1.ResourceQuotaStatus{Hard: full, Used: full}
	c.Expect(c.admin.Status().Update(t.Context(), quota)).To(Succeed())

	c.await(withClaims("2Gi", elastic), "data-db-2 cannot be expanded", "exceeded quota")
	c.Expect(c.try(withClaims("2Gi", elastic).component())).Error().NotTo(HaveOccurred())
}

func TestUnavailableClaimsAreNamed(t *testing.T) {
	t.Run("no such class", func(t *testing.T) {
		newCluster(t).await(withClaims("1Gi", "gold"), "PersistentVolumeClaim/data-db-0 needs the StorageClass gold, which does not exist")
	})
	t.Run("no default class", func(t *testing.T) {
		newCluster(t).await(withClaims("1Gi", ""), "PersistentVolumeClaim/data-db-0 names no StorageClass, and the cluster has no default one")
	})
	t.Run("lost", func(t *testing.T) {
		c, d := newCluster(t), withClaims("1Gi", elastic)
		c.settle(d)
		c.editClaimStatus("data-db-1", func(claim *corev1.PersistentVolumeClaim) { claim.Status.Phase = corev1.ClaimLost })
		c.Expect(c.await(d, "PersistentVolumeClaim/data-db-1 has lost its volume")).To(And(HaveField("Ready", true), HaveField("Settled", false)))
	})
}

func TestACorrectedClass(t *testing.T) {
	stuck := func(t *testing.T, strategy stateful.Strategy) (*cluster, db) {
		c, typo, corrected := newCluster(t), withClaims("1Gi", "gold"), withClaims("1Gi", elastic)
		typo.Strategy, corrected.Strategy = strategy, strategy
		c.await(typo, "data-db-0 needs the StorageClass gold", "Pod/db-0 waits")
		return c, corrected
	}
	t.Run("replaces the claim", func(t *testing.T) {
		c, corrected := stuck(t, stateful.Strategy{})
		c.settle(corrected)
		c.Expect(c.claims()).To(And(HaveLen(3), HaveEach(HaveField("Spec.StorageClassName", HaveValue(Equal(elastic))))))
	})
	t.Run("deletes nothing under OnDelete", func(t *testing.T) {
		c, corrected := stuck(t, stateful.Strategy{Type: stateful.OnDelete})
		c.freeze()
		c.await(corrected, "delete it and then Pod/db-0")
		c.Eventually(func() []string { c.status(corrected); return c.requests }).Should(BeEmpty())
	})
	t.Run("keeps a claim that has a volume", func(t *testing.T) {
		c, corrected := stuck(t, stateful.Strategy{})
		c.patch(&c.claims()[0], `{"spec":{"volumeName":"disk"}}`)
		c.await(withClaims("1Gi", "gold"), "waits to be bound")
		c.freeze()
		c.await(corrected, "only a new claim can change that")
		c.Eventually(func() []string { c.status(corrected); return c.requests }).Should(BeEmpty())
	})
}

func TestClaimsThatWereThereFirst(t *testing.T) {
	c, d := newCluster(t), withClaims("1Gi", elastic)
	for name, labels := range map[string]map[string]string{"data-db-0": nil, "data-db-1": {stateful.StorageIDLabel: "other"}} {
		claim := claimOf("1Gi", elastic)
		claim.ObjectMeta = c.meta(name)
		claim.Labels = labels
		c.Expect(c.admin.Create(t.Context(), claim)).To(Succeed())
	}
	c.await(d, "is not settled: PersistentVolumeClaim/data-db-1 belongs to StatefulSet/other")
	c.Expect(c.claims()[0].Labels).To(HaveKeyWithValue(stateful.StorageIDLabel, "db"))
	c.Expect(c.claims()[1].Labels).To(Equal(map[string]string{stateful.StorageIDLabel: "other"}))
}

func TestSharedClaim(t *testing.T) {
	shared := func(size, class, image string) db {
		return db{Image: image, Spec: stateful.Spec{Shared: new(volume(size, class))}}
	}
	c := newCluster(t)
	c.settle(shared("1Gi", elastic, "v1"))
	c.Expect(c.claims()).To(ConsistOf(And(
		HaveField("Name", "data-db"), HaveField("Spec.AccessModes", ConsistOf(corev1.ReadWriteMany)), HaveField("OwnerReferences", BeEmpty()))))
	c.Expect(c.pods()).To(HaveEach(HaveField("Spec.Volumes", ConsistOf(HaveField("PersistentVolumeClaim.ClaimName", "data-db")))))

	c.await(shared("2Gi", elastic, "v1"), "PersistentVolumeClaim/data-db has 1Gi of 2Gi and is being expanded")
	c.growVolumes()
	c.settle(shared("2Gi", elastic, "v1"))
	c.settle(shared("1Gi", elastic, "v1"))
	c.Expect(c.requested()).To(ConsistOf("2Gi"))

	// What the claim cannot follow does not hold back the rest of an edit.
	d := shared("2Gi", rigid, "v2")
	c.Eventually(func() []string { c.status(d); return c.images() }).Should(HaveExactElements("v2", "v2", "v2"))
	c.await(d, `PersistentVolumeClaim/data-db has the StorageClass "elastic", not "rigid"`)
}
