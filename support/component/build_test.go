package component_test

import (
	"errors"
	"flag"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/support/component"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestBuildMatchesGolden(t *testing.T) {
	g := NewWithT(t)
	render := func() string {
		var out strings.Builder
		g.Expect(component.WriteYAML(&out, build(t, builder, shop("hello: world")).Objects())).To(Succeed())
		return out.String()
	}
	const golden = "testdata/shop.golden.yaml"
	if *update {
		g.Expect(os.WriteFile(golden, []byte(render()), 0o644)).To(Succeed())
	}
	want, err := os.ReadFile(golden)
	g.Expect(err).NotTo(HaveOccurred())
	for range 10 {
		g.Expect(render()).To(Equal(string(want)))
	}
}

func TestBuildErrorsNameTheCause(t *testing.T) {
	type list = []*component.Component
	named := func(values any, name string) list {
		return list{component.New("c", file("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: "+name), values)}
	}
	one := func() *component.Component { return inline("c", configMap("a", "b")) }
	for want, components := range map[string]list{
		`c: a.yaml: .*no entry for key "Name"`:                    named(map[string]string{}, "{{ .Name }}"),
		`c: a.yaml: .*can't evaluate field Name`:                  named(struct{}{}, "{{ .Name }}"),
		`c: template: a.yaml:4: unclosed action`:                  named(nil, "{{ .Name"),
		`c: a.yaml: .*unsupported type`:                           named(func() {}, "{{ . }}"),
		`c: a.yaml: line 4 .* after "name: x-"; .*printf`:         named("y", "x-{{ . }}"),
		`c: a.yaml: its output is not YAML`:                       named("y", "{{ . }}-x"),
		`c: a.yaml: .*cannot unmarshal number .*metadata.name`:    named(7, "{{ . }}"),
		`c: a.yaml: document 1: .*unknown field "metadata.title"`: named(nil, "x\n  title: y"),
		`(?s)c: a.yaml: .*"name" already defined`:                 named(nil, "x\n  name: y"),
		`c: a.yaml: a ConfigMap has no name`:                      named("", "{{ . }}"),
		`c: a.yaml: document 1: apiVersion and kind are required`: {inline("c", "a: b")},
		`c: a.yaml: .*no object of kind Widget in v1`:             {inline("c", "{apiVersion: v1, kind: Widget}")},
		`c: no \*.yaml file`:                                      {component.New("c", fstest.MapFS{"sub/a.yaml": {}}, 0)},
		`c: b.yaml: no such template; there are a.yaml`:           {one().OnlyIf(true, "b.yaml")},
		`c: z.yaml: no such template`:                             {component.Adapt(one(), "z.yaml", func(*corev1.Pod) error { return nil })},
		`c: a.yaml: renders no \*v1.Pod`:                          {component.Adapt(one(), "a.yaml", func(*corev1.Pod) error { return nil })},
		`c: a.yaml: adapt ConfigMap/a: boom`:                      {component.Adapt(one(), "a.yaml", func(*corev1.ConfigMap) error { return errors.New("boom") })},
		`d: a.yaml: ConfigMap/a is also rendered by .* c`:         {one(), inline("d", configMap("a", "b"))},
		`c is declared twice`:                                     {inline("c"), inline("c")},
		`"a b": the name must be a label value`:                   {inline("a b")},
		`c comes after the unknown component "d"`:                 {one().After("d")},
		`: b after c after b$`:                                    {inline("a").After("b"), inline("b").After("c"), inline("c").After("b")},
		`: a after b after a$`:                                    {inline("a").With(component.NeedsAPI), inline("b").With(component.ServesAPI).After("a")},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := builder.Build(components...)
			NewWithT(t).Expect(err).To(MatchError(MatchRegexp(want)))
		})
	}
}

func TestBuildOrdersAndLeavesOut(t *testing.T) {
	plan := build(t, builder,
		inline("client", workload("Deployment", "client", ""), configMap("client", "a")).With(component.NeedsAPI).After("off"),
		inline("api", workload("Deployment", "api", "")).With(component.ServesAPI, component.NeedsAPI).After("db"),
		inline("db", workload("StatefulSet", "db", ""), "# nothing", "{apiVersion: v1, kind: Namespace, metadata: {name: demo}}"),
		inline("off", "{{ .Broken }}").OnlyIf(false).OnlyIf(true),
		inline("gated", "{{ .Broken }}").OnlyIf(false, "a.yaml"),
	)
	NewWithT(t).Expect(names(plan.Objects())).To(HaveExactElements(
		"Namespace/demo", "ConfigMap/client", "StatefulSet/db", "Deployment/api", "Deployment/client"))
}

func TestBuildSetsTheNamespaceOnlyWhereItBelongs(t *testing.T) {
	c := inline("c", configMap("a", "b"),
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}}",
		"{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: own}}")
	in := func(namespace string) any { return HaveField("Namespace", namespace) }
	g := NewWithT(t)
	g.Expect(build(t, builder, c).Objects()).To(HaveExactElements(in("demo"), in(""), in("own")))
	g.Expect(build(t, component.Builder{Scheme: scheme}, c).Objects()).To(HaveExactElements(in(""), in(""), in("own")))
}

func TestBuildSharesNothingWithItsCaller(t *testing.T) {
	g := NewWithT(t)
	annotations := map[string]string{"a": "b"}
	c := component.Adapt(inline("c", configMap("c", "a"), workload("Deployment", "c", mounting("c"))), "a.yaml", func(d *appsv1.Deployment) error {
		d.Labels, d.Spec.Template.Annotations = nil, annotations
		return nil
	})
	plan := build(t, builder, c)
	g.Expect(annotations).To(HaveLen(1))

	plan.Objects()[1].SetLabels(nil)
	g.Expect(plan.Objects()[1].GetLabels()).To(HaveKeyWithValue(component.Label, "c"))
}

func TestConfigHashFollowsOnlyWhatAPodUses(t *testing.T) {
	const planned, external = "planned", "external"
	env := func(field string) string { return "initContainers: [{name: init, " + field + "}]" }
	for podFields, uses := range map[string]string{
		mounting("config"): planned,
		"volumes: [{name: v, projected: {sources: [{configMap: {name: config}}]}}]": planned,
		env("envFrom: [{configMapRef: {name: config}}]"):                            planned,
		env("env: [{name: A, valueFrom: {configMapKeyRef: {name: config}}}]"):       planned,
		"volumes: [{name: v, secret: {secretName: key}}]":                           external,
		"volumes: [{name: v, projected: {sources: [{secret: {name: key}}]}}]":       external,
		env("envFrom: [{secretRef: {name: key}}]"):                                  external,
		env("env: [{name: A, valueFrom: {secretKeyRef: {name: key}}}]"):             external,
		mounting("key"): "nothing known",
	} {
		t.Run(podFields, func(t *testing.T) {
			g := NewWithT(t)
			hash := func(config, key string) string {
				b := builder
				b.External = []client.Object{&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "key"}, Data: map[string][]byte{"k": []byte(key)}}}
				// The value comes from an adapter of another component, which must not hide it.
				other := component.Adapt(inline("other", configMap("config", "a")), "a.yaml", func(c *corev1.ConfigMap) error {
					c.Data["key"] = config
					return nil
				})
				objects := build(t, b, inline("c", workload("Deployment", "c", podFields)), other).Objects()
				g.Expect(names(objects)).To(HaveExactElements("ConfigMap/config", "Deployment/c"))
				return objects[1].(*appsv1.Deployment).Spec.Template.Annotations[component.ConfigHashAnnotation]
			}
			g.Expect(hash("a", "a") != hash("b", "a")).To(Equal(uses == planned))
			g.Expect(hash("a", "a") != hash("a", "b")).To(Equal(uses == external))
		})
	}
}

func BenchmarkBuild(b *testing.B) {
	c := shop("hello")
	for b.Loop() {
		if _, err := builder.Build(c); err != nil {
			b.Fatal(err)
		}
	}
}
