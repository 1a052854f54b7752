package component_test

import (
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/support/component"
)

const (
	gadgets = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.wide.example.com},
  spec: {group: wide.example.com, scope: Cluster, names: {kind: Gadget, plural: gadgets},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`
	gadget      = `{apiVersion: wide.example.com/v1, kind: Gadget, metadata: {name: wide}, spec: {size: 3, parts: [{name: a}]}}`
	wideRole    = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: wide}}`
	wideSpace   = `{apiVersion: v1, kind: Namespace, metadata: {name: wide}}`
	inWideSpace = `{apiVersion: v1, kind: ConfigMap, metadata: {name: twin, namespace: wide}}`
)

func (c *cluster) wideEngine() component.ClusterEngine {
	return component.ClusterEngine{Client: c.engine.Live.(client.Client), FieldManager: "engine", Inventory: client.ObjectKey{Namespace: c.owner.Namespace, Name: "list"}}
}

func (c *cluster) applyWide(documents ...string) (component.Report, error) {
	b := builder
	b.Namespace, b.AnyKind, c.writes = c.owner.Namespace, true, nil
	return c.wideEngine().Apply(c.t.Context(), build(c.t, b, inline("a", documents...)))
}

func TestAClusterEngineKeepsAnyKindAnywhere(t *testing.T) {
	c := newCluster(t)
	exists := func(namespace, name string, into client.Object) bool {
		err := c.admin.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, into)
		c.Expect(client.IgnoreNotFound(err)).To(Succeed())
		return err == nil && into.GetDeletionTimestamp() == nil
	}
	all := []string{gadget, inWideSpace, configMap("twin", "here"), wideRole, wideSpace, gadgets}
	c.Eventually(func() (component.Report, error) { return c.applyWide(all...) }, time.Minute).Should(HaveField("Components", HaveEach(HaveField("Settled", true))))
	c.restart()
	c.Expect(c.applyWide(all...)).To(HaveField("Changes", BeEmpty()))
	c.Expect(c.writes).To(BeEmpty())

	_, err := c.applyWide(append(all, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: view}}`)...)
	c.Expect(err).To(MatchError(ContainSubstring("ClusterRole/view already exists and was made by someone else")))

	// A stray namespace does not make it another object, and a Namespace may be anybody's.
	c.Expect(c.applyWide(strings.Replace(gadget, "name: wide", "name: wide, namespace: stray", 1), inWideSpace, wideRole, wideSpace, gadgets,
		configMap("twin", "here"), "{apiVersion: v1, kind: Namespace, metadata: {name: default}}")).
		To(HaveField("Changes", Not(ContainElement(HaveField("Action", component.Deleted)))))

	report, err := c.applyWide(configMap("twin", "here"), wideRole)
	c.Expect(report.Changes, err).To(ContainElements(
		component.Change{Kind: "Gadget", Name: "wide", Action: component.Deleted}, component.Change{Kind: "Namespace", Name: "wide", Action: component.Kept}))
	c.Expect(exists("wide", "twin", &corev1.ConfigMap{})).To(BeFalse())
	c.Expect(exists(c.owner.Namespace, "twin", &corev1.ConfigMap{})).To(BeTrue())

	c.Expect(c.wideEngine().Delete(t.Context())).To(BeTrue())
	c.Expect(exists("", "wide", &rbacv1.ClusterRole{})).To(BeFalse())
	c.Expect(exists("", "view", &rbacv1.ClusterRole{})).To(BeTrue())
	c.Expect(exists("", "wide", &corev1.Namespace{})).To(BeTrue())
	c.Expect(exists("", "gadgets.wide.example.com", &apiextensionsv1.CustomResourceDefinition{})).To(BeTrue())
}

func TestAClusterEngineReadsTheFirstFormatOfItsInventory(t *testing.T) {
	c := newCluster(t)
	listed, err := os.ReadFile("testdata/cluster-inventory-1.json")
	c.Expect(err).NotTo(HaveOccurred())
	ours := func(namespace, name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels.Merge(ourLabels, labels.Set{component.Label: "a"})}
	}
	objects := []client.Object{
		&rbacv1.ClusterRole{ObjectMeta: ours("", "stored")}, &corev1.ConfigMap{ObjectMeta: ours(metav1.NamespacePublic, "stored")},
		&corev1.ConfigMap{ObjectMeta: ours(c.owner.Namespace, "list"), Data: map[string]string{"version": "1", "objects": string(listed)}},
	}
	for _, o := range objects {
		c.Expect(c.admin.Create(t.Context(), o)).To(Succeed())
	}
	c.Expect(c.wideEngine().Delete(t.Context())).To(BeTrue())
	for _, o := range objects {
		c.Expect(c.admin.Get(t.Context(), client.ObjectKeyFromObject(o), o)).To(Satisfy(apierrors.IsNotFound))
	}
}
