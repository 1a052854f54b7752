package component_test

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/shardplane/shardplane/support/component"
)

func database() *component.Component {
	return inline("db", workload("StatefulSet", "db", ""), configMap("db", "a"),
		"{apiVersion: v1, kind: Secret, metadata: {name: db}}",
		`{apiVersion: v1, kind: Secret, metadata: {name: authority, annotations: {shardplane.io/keep: "true"}}}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: db},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`,
	).With(component.Stateful)
}

func (c *cluster) delete() bool {
	c.t.Helper()
	c.requests, c.writes = nil, nil
	gone, err := c.engine.Delete(c.t.Context(), c.owner)
	c.Expect(err).NotTo(HaveOccurred())
	return gone
}

func TestPruningSparesData(t *testing.T) {
	c := newCluster(t)
	c.apply(database(), inline("cache", workload("StatefulSet", "cache", "")))
	c.restart()
	c.Expect(c.changes()).To(ConsistOf("ConfigMap/db deleted", "StatefulSet/cache deleted",
		"StatefulSet/db kept", "Secret/db kept", "Secret/authority kept", "PersistentVolumeClaim/db kept"))
	c.Expect(c.exists("cache", &appsv1.StatefulSet{})).To(BeFalse())
	c.Expect(c.exists("db", &appsv1.StatefulSet{})).To(BeTrue())
	c.expectQuiet()
	c.Expect(c.requests).To(BeEmpty())

	c.Expect(c.admin.Delete(t.Context(), c.named("authority", &corev1.Secret{}))).To(Succeed())
	c.apply()
	c.Expect(c.inventory()).To(And(ContainSubstring("StatefulSet"), Not(ContainSubstring("authority")), Not(ContainSubstring("cache"))))
	c.Expect(c.changes(database())).To(ConsistOf("ConfigMap/db created", "Secret/authority created"))
}

func TestAnEntryStaysUntilItsObjectIsGone(t *testing.T) {
	c := newCluster(t)
	held := inline("c", configMap("held", "a"))
	c.apply(held)
	c.patch("held", &corev1.ConfigMap{}, `{"metadata":{"finalizers":["example.com/hold"]}}`)
	c.Expect(c.changes()).To(ConsistOf("ConfigMap/held deleted"))
	c.expectQuiet()
	c.Expect(c.inventory()).To(ContainSubstring("held"))
	c.Expect(c.apply(held).Components).To(ConsistOf(component.Status{Name: "c", Message: "ConfigMap/held is being deleted, and waits for example.com/hold"}))

	c.patch("held", &corev1.ConfigMap{}, `{"metadata":{"finalizers":null}}`)
	c.apply()
	c.Expect(c.inventory()).NotTo(ContainSubstring("held"))
}

func TestPruningSparesAnObjectThatTookTheNameMeanwhile(t *testing.T) {
	c := newCluster(t)
	c.apply(inline("c", configMap("a", "a")))
	c.before = func(req *http.Request) error {
		if req.Method == http.MethodDelete {
			c.Expect(c.admin.Delete(t.Context(), c.named("a", &corev1.ConfigMap{}))).To(Succeed())
			c.Expect(c.admin.Create(t.Context(), c.named("a", &corev1.ConfigMap{}))).To(Succeed())
		}
		return nil
	}
	_, err := c.try()
	c.Expect(err).To(MatchError(apierrors.IsConflict, "IsConflict"))
	c.Expect(c.changes()).To(BeEmpty())
	c.Expect(c.exists("a", &corev1.ConfigMap{})).To(BeTrue())
}

func TestDeleteLeavesOnlyWhatIsKept(t *testing.T) {
	c := newCluster(t)
	c.Expect(c.delete()).To(BeTrue())
	c.apply(database(), shop("hello"))
	c.apply(shop("hello"))
	c.patch("shop", &corev1.Secret{}, `{"metadata":{"annotations":{"shardplane.io/keep":"true"}}}`)
	c.patch("shop", &corev1.ConfigMap{}, `{"metadata":{"finalizers":["example.com/hold"]}}`)

	c.Expect(c.delete()).To(BeFalse())
	c.Expect(c.delete()).To(BeFalse())
	c.Expect(c.writes).To(BeEmpty())
	c.patch("shop", &corev1.ConfigMap{}, `{"metadata":{"finalizers":null}}`)
	c.Expect(c.delete()).To(BeTrue())

	c.Expect(c.exists("db", &appsv1.StatefulSet{})).To(BeFalse())
	c.Expect(c.exists("db", &corev1.Secret{})).To(BeFalse())
	c.Expect(c.exists("shop", &appsv1.Deployment{})).To(BeFalse())
	c.Expect(c.exists(inventoryName, &corev1.ConfigMap{})).To(BeFalse())
	// With an owner reference, the garbage collector would finish what Delete left.
	c.Expect(get(c, "authority", &corev1.Secret{}).OwnerReferences).To(BeEmpty())
	c.Expect(get(c, "shop", &corev1.Secret{}).OwnerReferences).To(BeEmpty())
	c.Expect(get(c, "db", &corev1.PersistentVolumeClaim{})).To(And(HaveField("OwnerReferences", BeEmpty()), HaveField("DeletionTimestamp", BeNil())))
}
