package packed

import (
	"fmt"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	. "github.com/onsi/gomega"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

func TestItAnswersAsThePlainCacheDoes(t *testing.T) {
	g, ctx, config := NewWithT(t), t.Context(), testenv.APIServer(t, testenv.Options{})
	kube, err := client.New(config, client.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	for i, namespace := range []string{"default", "default", "kube-public"} {
		g.Expect(kube.Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("map-", i), Labels: map[string]string{"even": fmt.Sprint(i%2 == 0)}},
			Data:       map[string]string{"large": strings.Repeat(fmt.Sprint("line ", i), 20_000)},
		})).To(Succeed())
	}
	open := func(from cache.NewCacheFunc) cache.Cache {
		c, err := from(config, cache.Options{Scheme: scheme.Scheme})
		g.Expect(err).NotTo(HaveOccurred())
		go func() { _ = c.Start(ctx) }()
		g.Expect(c.WaitForCacheSync(ctx)).To(BeTrue())
		return c
	}
	plain, tight := open(cache.New), open(NewCache(&corev1.ConfigMap{}))

	for count, options := range [][]client.ListOption{
		{client.InNamespace("none")}, {client.InNamespace("default"), client.MatchingLabels{"even": "true"}}, {client.InNamespace("default")}, {client.HasLabels{"even"}},
	} {
		var want, got corev1.ConfigMapList
		g.Expect(plain.List(ctx, &want, options...)).To(Succeed())
		g.Expect(tight.List(ctx, &got, options...)).To(Succeed())
		g.Expect(got.Items).To(And(HaveLen(count), ConsistOf(want.Items)))
	}
	key := client.ObjectKey{Namespace: "default", Name: "map-1"}
	want, got := &corev1.ConfigMap{}, &corev1.ConfigMap{Data: map[string]string{"stale": "yes"}}
	g.Expect(plain.Get(ctx, key, want)).To(Succeed())
	g.Expect(tight.Get(ctx, key, got)).To(Succeed())
	g.Expect(got).To(Equal(want))
	g.Expect(tight.Get(ctx, client.ObjectKey{Name: "default"}, &corev1.Namespace{})).To(Succeed(), "other kinds pass through")
	g.Expect(tight.List(ctx, &corev1.ConfigMapList{}, client.MatchingFields{"a": "b"})).To(MatchError(ContainSubstring("labels only")))

	g.Expect(kube.Delete(ctx, got)).To(Succeed())
	g.Eventually(tight.Get, "10s").WithArguments(ctx, key, got).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
}

func TestAnObjectCostsItsDifferenceFromItsFamily(t *testing.T) {
	g, known := NewWithT(t), &dictionaries{first: map[family]*s2.Dict{}}
	for i := range 2 * maxFamilies {
		monitor := &monitoringv1.ServiceMonitor{ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint(i), Name: fmt.Sprintf("etcd-%dx", i)}}
		for port := range 100 {
			monitor.Spec.TargetLabels = append(monitor.Spec.TargetLabels, fmt.Sprint(port*7919))
		}
		o, err := pack(monitor, known)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(o.GetName()).To(Equal(monitor.Name))
		g.Expect(len(o.text) - len(monitor.Name)).To(BeNumerically("<", 100))
		var back monitoringv1.ServiceMonitor
		g.Expect(o.unpack(&back)).To(Succeed())
		g.Expect(&back).To(Equal(monitor))
	}
	g.Expect(known.first).To(HaveLen(maxFamilies + 1))
}
