package component_test

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/support/component"
)

func TestApplyWritesOnlyWhatChanged(t *testing.T) {
	c := newCluster(t)
	c.Expect(c.changes(shop("hello"))).To(And(HaveLen(8), HaveEach(HaveSuffix(" created"))))
	c.Expect(c.writes).To(HaveLen(9))
	c.Expect(c.writes[0]).To(HaveSuffix(inventoryName))
	c.Expect(metav1.IsControlledBy(get(c, "shop", &appsv1.Deployment{}), c.owner)).To(BeTrue())
	c.Expect(metav1.IsControlledBy(get(c, inventoryName, &corev1.ConfigMap{}), c.owner)).To(BeTrue())

	c.expectQuiet(shop("hello"))
	c.Expect(c.requests).To(BeEmpty())
	c.restart()
	c.expectQuiet(shop("hello"))

	c.Expect(c.changes(shop("goodbye"))).To(HaveExactElements("ConfigMap/shop configured", "Deployment/shop configured"))
	c.Expect(c.writes).To(HaveLen(2))
}

func TestApplyIsQuietBehindAnInformerCache(t *testing.T) {
	c := newCluster(t)
	informers, err := cache.New(c.config, cache.Options{
		Scheme:               scheme,
		DefaultLabelSelector: labels.SelectorFromSet(ourLabels),
		DefaultNamespaces:    map[string]cache.Config{c.owner.Namespace: {}},
	})
	c.Expect(err).NotTo(HaveOccurred())
	ctx, freeze := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- informers.Start(ctx) }()
	c.Expect(informers.WaitForCacheSync(ctx)).To(BeTrue())
	c.cache.Reader = informers

	c.apply(shop("hello"))
	c.Eventually(func() []string {
		c.expectQuiet(shop("hello"))
		return c.requests
	}, "1m").Should(BeEmpty())

	// From here on the cache lags for ever.
	freeze()
	c.Expect(<-stopped).To(Succeed())
	smaller := shop("goodbye").OnlyIf(false, "election.yaml")
	c.Expect(c.changes(smaller)).To(HaveLen(4))
	c.expectQuiet(smaller)

	// The stale inventory still lists the Lease, and the real one must do so before it returns.
	c.cache.Reader = staleInventory{Reader: labelledOnly{c.admin}, stale: informers}
	c.Expect(c.changes(shop("goodbye"))).To(ContainElement("Lease/shop created"))
	c.Expect(c.writes[0]).To(HaveSuffix(inventoryName))
}

type staleInventory struct {
	client.Reader
	stale client.Reader
}

func (s staleInventory) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if key.Name == inventoryName {
		return s.stale.Get(ctx, key, obj, opts...)
	}
	return s.Reader.Get(ctx, key, obj, opts...)
}

func TestApplyRepairsDrift(t *testing.T) {
	c := newCluster(t)
	c.apply(shop("hello"))
	const pod, container = "/spec/template/spec", "/spec/template/spec/containers/0"
	remove := func(path string) string { return `[{"op":"remove","path":"` + path + `"}]` }
	for _, drift := range []struct {
		obj          client.Object
		patch, field string
	}{
		{&appsv1.Deployment{}, `{"spec":{"replicas":5}}`, "Spec"},
		{&appsv1.Deployment{}, `[{"op":"replace","path":"` + container + `/image","value":"other"}]`, "Spec"},
		{&appsv1.Deployment{}, `[{"op":"add","path":"` + container + `/args/-","value":"more"}]`, "Spec"},
		{&appsv1.Deployment{}, remove(container + "/resources/requests/memory"), "Spec"},
		{&appsv1.Deployment{}, remove(container + "/env"), "Spec"},
		{&appsv1.Deployment{}, remove(container + "/ports/0"), "Spec"},
		{&appsv1.Deployment{}, remove(container + "/ports/1"), "Spec"},
		{&appsv1.Deployment{}, remove(pod + "/volumes/0"), "Spec"},
		{&corev1.Service{}, `{"spec":{"selector":{"more":"x"}}}`, "Spec"},
		{&networkingv1.NetworkPolicy{}, `{"spec":{"podSelector":{"matchLabels":{"a":"b"}}}}`, "Spec"},
		{&networkingv1.NetworkPolicy{}, remove("/spec/ingress/0/from"), "Spec"},
		{&rbacv1.RoleBinding{}, `[{"op":"add","path":"/subjects/-","value":{"kind":"User","name":"x"}}]`, "Subjects"},
		{&corev1.Secret{}, `{"data":{"password":"eA=="}}`, "Data"},
		{&corev1.ConfigMap{}, remove("/data"), "Data"},
		{&corev1.ConfigMap{}, remove("/metadata/labels"), "Labels"},
		{&corev1.ConfigMap{}, remove("/metadata/annotations"), "Annotations"},
		{&corev1.ConfigMap{}, remove("/metadata/ownerReferences"), "OwnerReferences"},
		{&corev1.ConfigMap{}, `{"metadata":{"managedFields":[{}]},"data":{"config.yaml":"x"}}`, "Data"},
	} {
		t.Log(drift.patch)
		fresh := func() client.Object { return drift.obj.DeepCopyObject().(client.Object) }
		want := fieldOf(get(c, "shop", fresh()), drift.field)
		c.patch("shop", fresh(), drift.patch)
		c.Expect(c.changes(shop("hello"))).To(ConsistOf(HaveSuffix("/shop configured")))
		c.Expect(get(c, "shop", fresh())).To(HaveField(drift.field, want))
		c.expectQuiet(shop("hello"))
	}

	c.Expect(c.admin.Delete(t.Context(), c.named("shop", &corev1.Secret{}))).To(Succeed())
	c.Expect(c.changes(shop("hello"))).To(ConsistOf("Secret/shop created"))
}

func fieldOf(obj client.Object, name string) any {
	return reflect.ValueOf(obj).Elem().FieldByName(name).Interface()
}

func TestApplyLeavesOthersFieldsAlone(t *testing.T) {
	c := newCluster(t)
	c.apply(shop("hello"))
	c.patch("shop", &coordinationv1.Lease{}, `{"spec":{"holderIdentity":"me"}}`)
	c.patch("shop", &appsv1.Deployment{}, `[{"op":"add","path":"/spec/template/spec/containers/0","value":{"name":"sidecar","image":"x"}},
		{"op":"add","path":"/metadata/labels/theirs","value":"x"}]`)
	c.expectQuiet(shop("hello"))

	relabelled := component.Adapt(shop("goodbye"), "election.yaml", func(l *coordinationv1.Lease) error {
		l.Labels = map[string]string{"new": "label"}
		return nil
	})
	c.Expect(c.changes(relabelled)).To(ContainElements("Lease/shop configured", "Deployment/shop configured"))
	c.Expect(get(c, "shop", &coordinationv1.Lease{}).Spec.HolderIdentity).To(HaveValue(Equal("me")))
	deployment := get(c, "shop", &appsv1.Deployment{})
	c.Expect(deployment.Labels).To(HaveKey("theirs"))
	c.Expect(deployment.Spec.Template.Spec.Containers).To(HaveLen(2))
}

func TestApplyRefusesWhatIsNotOurs(t *testing.T) {
	marked := labels.Merge(ourLabels, labels.Set{component.Label: "c"})
	rival := []metav1.OwnerReference{{APIVersion: "v1", Kind: "ServiceAccount", Name: "rival", UID: "1", Controller: new(true)}}
	for want, meta := range map[string]metav1.ObjectMeta{
		"was made by someone else":        {},
		"made by someone else":            {Labels: labels.Set{component.Label: "c", "example.com/owner": "rival"}},
		"belongs to ServiceAccount/rival": {Labels: marked, OwnerReferences: rival},
	} {
		t.Run(want, func(t *testing.T) {
			c := newCluster(t)
			theirs := c.named("taken", &corev1.ConfigMap{ObjectMeta: meta})
			c.Expect(c.admin.Create(t.Context(), theirs)).To(Succeed())

			report, err := c.try(
				inline("c", configMap("taken", "a")),
				inline("user", workload("Deployment", "user", mounting("taken"))),
				inline("other", workload("Deployment", "other", "")))
			refusal, _ := errors.AsType[*component.OwnershipError](err)
			c.Expect(refusal).To(MatchError(And(HavePrefix("ConfigMap/taken"), ContainSubstring(want))))
			c.Expect(report.Components[0]).To(Equal(component.Status{Name: "c", Message: refusal.Error()}))
			c.Expect(report.Changes).To(ConsistOf(component.Change{Kind: "Deployment", Name: "other", Action: component.Created}))

			// It is in the inventory, which must not get it pruned.
			c.apply()
			c.Expect(get(c, "taken", &corev1.ConfigMap{}).ResourceVersion).To(Equal(theirs.GetResourceVersion()))
		})
	}
}

func TestApplyAdoptsWhatABackupRestored(t *testing.T) {
	c := newCluster(t)
	both := inline("c", configMap("stale", "a"), configMap("orphan", "a"))
	c.apply(both, inline("dropped", configMap("dropped", "a")))
	recreate := func(obj client.Object) {
		c.Expect(c.admin.Delete(t.Context(), obj)).To(Succeed())
		obj.SetResourceVersion("")
		obj.SetUID("")
		obj.SetManagedFields(nil)
		c.Expect(c.admin.Create(t.Context(), obj)).To(Succeed())
	}
	recreate(c.owner)
	for _, name := range []string{"stale", "orphan", "dropped", inventoryName} {
		recreate(get(c, name, &corev1.ConfigMap{}))
	}
	c.patch("orphan", &corev1.ConfigMap{}, `{"metadata":{"ownerReferences":null}}`)

	c.Expect(c.changes(both)).To(ConsistOf("ConfigMap/stale configured", "ConfigMap/orphan configured", "ConfigMap/dropped deleted"))
	for _, name := range []string{"stale", "orphan", inventoryName} {
		c.Expect(get(c, name, &corev1.ConfigMap{}).OwnerReferences).To(ConsistOf(HaveField("UID", c.owner.UID)))
	}
	c.expectQuiet(both)
}

func TestApplyCreatesNothingThatTheInventoryLacks(t *testing.T) {
	c := newCluster(t)
	c.before = func(req *http.Request) error {
		if req.Method != http.MethodGet && strings.HasSuffix(req.URL.Path, inventoryName) {
			return errors.New("cut off")
		}
		return nil
	}
	report, err := c.try(shop("hello"))
	c.Expect(err).To(MatchError(ContainSubstring("write the inventory")))
	c.Expect(c.writes).To(HaveLen(1))
	c.Expect(report.Components).To(ConsistOf(HaveField("Ready", false)))

	c.before = nil
	c.apply(shop("hello"))
	c.patch(inventoryName, &corev1.ConfigMap{}, `{"data":{"version":"2"}}`)
	_, err = c.try(shop("goodbye"))
	c.Expect(err).To(MatchError(ContainSubstring(`has version "2"`)))
	c.Expect(c.writes).To(BeEmpty())
}

func TestApplyRefusesPlansThatItCannotOwn(t *testing.T) {
	c := newCluster(t)
	_, err := c.try(inline("c", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}"))
	c.Expect(err).To(MatchError(ContainSubstring("Namespace/a is not in its owner's namespace")))
	_, err = c.try(inline("c", configMap(inventoryName, "a")))
	c.Expect(err).To(MatchError(ContainSubstring("reserved for the inventory")))
}
