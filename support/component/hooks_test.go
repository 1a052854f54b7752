package component_test

import (
	"context"
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/support/component"
)

func TestTransformsRunAfterAdaptersAndInOrder(t *testing.T) {
	g := NewWithT(t)
	c := inline("c", configMap("a", "rendered"))
	for _, name := range []string{"b", "c"} {
		c.Transform(func(rendered []client.Object) ([]client.Object, error) {
			last := rendered[len(rendered)-1].(*corev1.ConfigMap)
			return []client.Object{&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"key": last.Data["key"] + name}}}, nil
		})
	}
	component.Adapt(c, "a.yaml", func(m *corev1.ConfigMap) error { m.Data["key"] = "a"; return nil })
	objects := build(t, builder, c).Objects()
	g.Expect(names(objects)).To(HaveExactElements("ConfigMap/a", "ConfigMap/b", "ConfigMap/c"))
	g.Expect(objects[2]).To(And(
		HaveField("Data", HaveKeyWithValue("key", "abc")), HaveField("Namespace", "demo"), HaveField("Labels", HaveKeyWithValue(component.Label, "c"))))

	for want, added := range map[string]client.Object{
		"adds a Secret that has no name":         &corev1.Secret{},
		"ConfigMap/a is also rendered by a.yaml": &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}},
	} {
		adds := func([]client.Object) ([]client.Object, error) { return []client.Object{added}, nil }
		g.Expect(builder.Build(inline("c", configMap("a", "a")).Transform(adds))).Error().To(MatchError(ContainSubstring(want)))
	}
}

// Package stateful tests Adjust and Recreate, which need the garbage collector.
func TestHooksRefuseAndJudge(t *testing.T) {
	type target = component.Target[*corev1.ConfigMap]
	c := newCluster(t)
	var last target
	hooked := func(refusal error) *component.Component {
		return component.Hook(inline("c", configMap("a", "a")), component.Hooks[*corev1.ConfigMap]{
			BeforeCreate: func(context.Context, target) error { return refusal },
			Tend: func(_ context.Context, t target, h component.Health) (component.Health, error) {
				last, h.Note = t, "is watched"
				return h, nil
			},
		})
	}
	_, err := c.try(hooked(errors.New("not yet")))
	c.Expect(err).To(MatchError("component c: apply ConfigMap/a: not yet"))
	c.Expect(c.exists("a", &corev1.ConfigMap{})).To(BeFalse())
	c.Expect(last).To(And(HaveField("Found", BeNil()), HaveField("Held", true), HaveField("Current", false)))

	c.Expect(c.apply(hooked(nil)).Components).To(ConsistOf(component.Status{Name: "c", Ready: true, Settled: true, Message: "ConfigMap/a is watched"}))
	c.Expect(last).To(And(HaveField("Found.UID", Not(BeEmpty())), HaveField("Held", false), HaveField("Current", true)))
	c.expectQuiet(hooked(errors.New("it exists, so nobody asks")))
}
