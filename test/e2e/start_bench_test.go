//go:build e2e

package e2e

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/plane/record"
)

var benchStarts = flag.Int("bench-starts", 0, "measure this many starts of each side, as `make bench-pods` does")

const startPoll = 200 * time.Millisecond

// TestBenchOfStarts compares the operator with the objects that it made, applied again with their
// keys ready. They are applied all at once, and tier by tier, and the faster is the baseline.
func TestBenchOfStarts(t *testing.T) {
	if *benchStarts == 0 {
		t.Skip("a benchmark; run make bench-pods")
	}
	g, p := NewWithT(t), newHosted(t, "../../examples/sharded.yaml")
	var operator, together, tiered []time.Duration
	for run := range *benchStarts {
		began := time.Now()
		g.Expect(kube.Create(p.ctx, p.hcp.DeepCopy())).To(Succeed())
		g.Eventually(func(g Gomega) bool {
			return meta.IsStatusConditionTrue(p.current(g).Status.Conditions, v1alpha1.ConditionAvailable)
		}).WithPolling(startPoll).Should(BeTrue())
		operator = append(operator, time.Since(began))
		objects := p.exportUnfounded(g)
		p.renewNamespace(g)
		together = append(together, p.startDirectly(g, objects, false))
		p.renewNamespace(g)
		tiered = append(tiered, p.startDirectly(g, objects, true))
		p.renewNamespace(g)
		t.Logf("operator %.1f s, all at once %.1f s, tier by tier %.1f s", operator[run].Seconds(), together[run].Seconds(), tiered[run].Seconds())
	}
	ratio := medianSeconds(operator) / min(medianSeconds(together), medianSeconds(tiered))
	t.Logf("medians: %.1f s against %.1f s and %.1f s, a ratio of %.2f", medianSeconds(operator), medianSeconds(together), medianSeconds(tiered), ratio)
}

// renewNamespace keeps its name, which the certificates have.
func (p *hosted) renewNamespace(g Gomega) {
	g.Expect(kube.Delete(p.ctx, restrictedNamespace(p.ns))).To(Succeed())
	g.Eventually(kube.Get).WithArguments(p.ctx, client.ObjectKey{Name: p.ns}, &corev1.Namespace{}).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	g.Expect(kube.Create(p.ctx, restrictedNamespace(p.ns))).To(Succeed())
}

// exportUnfounded returns the plane's objects without the plane, and with a record that lets empty members start.
func (p *hosted) exportUnfounded(g Gomega) (objects []*unstructured.Unstructured) {
	text, err := shardplane(p.ctx, "export", p.hcp.Name, "-n", p.ns, "--secrets")
	g.Expect(err).NotTo(HaveOccurred())
	rec, err := p.store().LoadRecord(p.ctx)
	g.Expect(err).NotTo(HaveOccurred())
	for i := range rec.Shards {
		rec.Shards[i].Phase = record.Founding
	}
	rec.Home = ""
	unfounded, err := rec.Encode()
	g.Expect(err).NotTo(HaveOccurred())
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		o := &unstructured.Unstructured{}
		if err = decoder.Decode(o); errors.Is(err, io.EOF) {
			return objects
		}
		g.Expect(err).NotTo(HaveOccurred())
		if o.GetName() == record.ConfigMapName {
			g.Expect(unstructured.SetNestedField(o.Object, string(unfounded), "data", record.ConfigMapKey)).To(Succeed())
		}
		if o.GetKind() != v1alpha1.Kind && o.GetKind() != "Namespace" {
			objects = append(objects, o)
		}
	}
}

// startDirectly returns how long it takes until every workload is ready.
func (p *hosted) startDirectly(g Gomega, objects []*unstructured.Unstructured, inTiers bool) time.Duration {
	const keys, others, members, apiservers, controllers = 0, 1, 2, 3, 4
	var tiers [5][]*unstructured.Unstructured
	for _, o := range objects {
		tier := others
		switch kind := o.GetKind(); {
		case kind == "Secret" || kind == "ConfigMap":
			tier = keys
		case kind == "StatefulSet":
			tier = members
		case kind == "Deployment" && o.GetLabels()["app"] == kubebin.APIServer:
			tier = apiservers
		case kind == "Deployment":
			tier = controllers
		}
		tiers[tier] = append(tiers[tier], o)
	}
	g.Expect(tiers).To(HaveEach(Not(BeEmpty())))
	var began time.Time
	for tier, objects := range tiers {
		if tier == others {
			began = time.Now()
		}
		for _, o := range objects {
			g.Expect(kube.Create(p.ctx, o.DeepCopy())).To(Succeed())
		}
		if inTiers && tier >= members || tier == controllers {
			g.Eventually(p.expectWorkloadsReady).WithPolling(startPoll).Should(Succeed())
		}
	}
	return time.Since(began)
}

func (p *hosted) expectWorkloadsReady(g Gomega) {
	var sets appsv1.StatefulSetList
	var deployments appsv1.DeploymentList
	g.Expect(errors.Join(kube.List(p.ctx, &sets, client.InNamespace(p.ns)), kube.List(p.ctx, &deployments, client.InNamespace(p.ns)))).To(Succeed())
	for _, set := range sets.Items {
		g.Expect(set.Status.ReadyReplicas).To(Equal(*set.Spec.Replicas), set.Name)
	}
	for _, d := range deployments.Items {
		g.Expect(d.Status.AvailableReplicas).To(Equal(*d.Spec.Replicas), d.Name)
	}
}
