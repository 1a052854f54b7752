package component_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/support/component"
)

func buildBounded(text string) (*component.Plan, error) {
	b := builder
	b.Bounded, b.AnyKind = true, true
	return b.Build(component.New("a", file(text), map[string]any{"Name": "a", "List": []int{1, 2, 3}}))
}

func numbered(format string, count int) string {
	var all strings.Builder
	for i := range count {
		fmt.Fprintf(&all, format, i)
	}
	return all.String()
}

var unbounded = map[string]struct{ text, refusal string }{
	"a loop without output":   {"{{ range 1000000000000 }}{{ end }}", "too much work"},
	"a loop in a branch":      {"{{ if false }}{{ else }}{{ with 1 }}{{ range 0 }}{{ else }}{{ range 1000000000000 }}{{ end }}{{ end }}{{ end }}{{ end }}", "too much work"},
	"nested short loops":      {strings.Repeat("{{ range $.List }}", 40) + strings.Repeat("{{ end }}", 40), "too much work"},
	"recursion":               {`{{ define "r" }}{{ template "r" }}{{ end }}{{ template "r" }}`, "too much work"},
	"much output":             {"{{ range 100000 }}" + strings.Repeat("#", 100) + "{{ end }}", "more than 2 MiB"},
	"doubling by printf":      {`{{ $x := "x" }}{{ range 60 }}{{ $x = printf "%s%s" $x $x }}{{ end }}`, "more than 2 MiB"},
	"doubling by print":       {`{{ $x := "x" }}{{ range 60 }}{{ $x = print $x $x }}{{ end }}`, "more than 2 MiB"},
	"doubling by js":          {`{{ $x := "'" }}{{ range 60 }}{{ $x = js $x }}{{ end }}`, "more than 2 MiB"},
	"doubling by encoding":    {`{{ $x := "x" }}{{ range 60 }}{{ $x = _encode $x }}{{ end }}`, "more than 2 MiB"},
	"many values":             {"a: [" + strings.Repeat("{},", 200_000) + "]", "more than 100000 values"},
	"a repeated argument":     {`{{ printf "` + strings.Repeat("%[1]s", 900) + `" "` + strings.Repeat("x", 100_000) + `" }}`, "more than 2 MiB"},
	"a wide verb":             {`{{ printf "%999999d" 1 }}`, "no width"},
	"a width as argument":     {`{{ printf "%*d" 999999 1 }}`, "no width"},
	"many actions":            {strings.Repeat("{{ if 1 }}", 6000), "at most 5000"},
	"aliases of long text":    {"a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 1000) + "]", "more than 2 MiB"},
	"an alias of itself":      {"a: &a [*a]", "contains itself"},
	"many keys":               {numbered("k%d: 1\n", 6000), "more than 5000 keys"},
	"a slow quantity":         {`{apiVersion: v1, kind: ResourceQuota, metadata: {name: a}, spec: {hard: {cpu: "1e-999999999"}}}`, "spec.hard.cpu"},
	"a missing value":         {"a: {{ .Other }}", `no entry for key "Other"`},
	"a misspelt kind":         {"{apiVersion: apps/v1, kind: Deploymnet, metadata: {name: a}}", "no object of kind Deploymnet"},
	"a label that is no text": {"{apiVersion: example.com/v1, kind: Thing, metadata: {name: a, labels: {a: 1}}}", "metadata"},
}

func TestABoundedBuilderRefuses(t *testing.T) {
	for name, c := range unbounded {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(buildBounded(c.text)).Error().To(MatchError(ContainSubstring(c.refusal)))
		})
	}
}

func TestBoundsChangeNoOutput(t *testing.T) {
	g, bounded := NewWithT(t), builder
	bounded.Bounded = true
	g.Expect(build(t, bounded, shop("hi")).Objects()).To(Equal(build(t, builder, shop("hi")).Objects()))

	plan, err := buildBounded(`{{ range 1000 }}
---
{apiVersion: example.com/v1, kind: Thing, metadata: {name: {{ printf "%s-%03d" $.Name . }}}}
{{ end }}`)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(names(plan.Objects())).To(And(HaveLen(1000), ContainElement("Thing/a-007")))
}

func FuzzBounded(f *testing.F) {
	for _, c := range unbounded {
		if len(c.text) < 1000 {
			f.Add(c.text)
		}
	}
	f.Add("{apiVersion: example.com/v1, kind: Thing, metadata: {name: {{ .Name }}}, spec: {{ .List }}}")
	f.Fuzz(func(t *testing.T, text string) {
		if plan, err := buildBounded(text); err == nil {
			var out strings.Builder
			NewWithT(t).Expect(component.WriteYAML(&out, plan.Objects())).To(Succeed())
		}
	})
}
