package component_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/shardplane/shardplane/support/component"
)

// serve installs a CRD for gvk that takes any content. The returned function removes it.
func (c *cluster) serve(gvk schema.GroupVersionKind) (remove func()) {
	plural := strings.ToLower(gvk.Kind) + "s"
	crd := &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + gvk.Group, Annotations: map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: "unapproved"}},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: gvk.Group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: gvk.Kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: gvk.Version, Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{
					OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
				},
			}},
		},
	}
	_, err := envtest.InstallCRDs(c.config, envtest.CRDInstallOptions{CRDs: []*apiextensionsv1.CustomResourceDefinition{crd}})
	c.Expect(err).NotTo(HaveOccurred())
	remove = sync.OnceFunc(func() {
		c.Eventually(func() error { return c.admin.Delete(context.Background(), crd) }, "1m").Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	})
	c.t.Cleanup(remove)
	return remove
}

func TestOptionalKindsFollowTheirCRDByDiscovery(t *testing.T) {
	c := newCluster(t)
	gvk := monitoringv1.SchemeGroupVersion.WithKind("ServiceMonitor")
	monitored := inline("c", configMap("a", "a"), `{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: a},
  spec: {selector: {matchLabels: {a: b}}, endpoints: [{port: metrics}]}}`)

	c.engine.Optional = []schema.GroupVersionKind{gvk}
	c.Expect(c.changes(monitored)).To(ConsistOf("ConfigMap/a created"))
	c.Expect(c.apply(monitored).Components).To(ConsistOf(component.Status{Name: "c", Ready: true, Settled: true}))
	c.Expect(c.requests).To(BeEmpty())

	remove := c.serve(gvk)
	c.engine.AgeMisses()
	c.Expect(c.changes(monitored)).To(ConsistOf("ServiceMonitor/a created"))
	c.expectQuiet(monitored)
	c.patch("a", &monitoringv1.ServiceMonitor{}, `{"spec":{"selector":{"matchLabels":{"a":null}}}}`)
	c.Expect(c.changes(monitored)).To(ConsistOf("ServiceMonitor/a configured"))

	// The RESTMapper still knows the kind now.
	remove()
	c.Eventually(func() error { _, err := c.try(monitored); return err }, "1m").Should(Succeed())
	c.expectQuiet(monitored)
	c.Expect(c.delete()).To(BeTrue())
}

func TestAbsentDecidesWithoutDiscovery(t *testing.T) {
	c := newCluster(t)
	gvk := monitoringv1.SchemeGroupVersion.WithKind("PrometheusRule")
	rules := inline("c", "{apiVersion: monitoring.coreos.com/v1, kind: PrometheusRule, metadata: {name: a}}")
	_, err := c.try(rules)
	c.Expect(err).To(MatchError(ContainSubstring("apply PrometheusRule/a")), "a kind that is not optional is required")

	absent := true
	c.engine.Absent = func(schema.GroupVersionKind) bool { return absent }
	c.apply(rules)
	c.Expect(c.requests).To(BeEmpty())
	c.Expect(c.changes(rules, inline("d", configMap("a", "a")))).To(ConsistOf("ConfigMap/a created"))
	c.apply(rules)
	c.engine.Optional = []schema.GroupVersionKind{gvk}
	c.expectQuiet(rules)

	c.serve(gvk)
	absent = false
	c.Expect(c.changes(rules)).To(ConsistOf("PrometheusRule/a created"))
	c.expectQuiet(rules)

	absent = true
	c.expectQuiet(rules)
	c.Expect(c.changes()).To(ConsistOf("PrometheusRule/a deleted"))
}
