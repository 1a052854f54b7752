package component_test

import (
	"bytes"
	"flag"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/support/component"
)

const everyPosition = `{{ define "inner" }}{{ . }}{{ end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: a
  annotations: {{ .Map }}
  finalizers: [{{ .Text }}, {{ .Text | printf "%s" }}]
data:
  é: {{ .Text }}
  if: {{ if false }}{{ else }}{{ .Text }}{{ end }}
  with: {{ with $text := .List }}{{ index $text 0 }}{{ end }}
  range: {{ range .List }}{{ . }}{{ end }}
  template: {{ template "inner" .Text }}
  block: |
    nested: {{ .Text }}
`

var awkward = []string{
	"", " ", "\n", "\r", "\t", "\x00", "\x7f", "\u0085", "\u00a0", "\u2028", "\ufeff", "\uffff", "😀", `"`, "'", `\`, "a",
	"null", "~", "true", "no", "Y", "0x10", "1e3", "010", "1_0", "1:30", ".inf", "2001-01-01", "<<", "=",
	": ", " #", "- ", "? ", "\n---\n", "...", "&a", "*a", "!!binary ", "|", ">", "[", "]", "{", "}", ",", "{{ . }}",
}

// expectRoundTrip follows text through a template, and then through WriteYAML and kubectl's parser.
func expectRoundTrip(g Gomega, text string) {
	key := string([]rune(text)[:min(100, utf8.RuneCountInString(text))]) // YAML limits the length of a key
	values := struct {
		Text string
		List []string
		Map  map[string]string
	}{text, []string{text}, map[string]string{key: text}}
	plan, err := builder.Build(component.New("c", file(everyPosition), values))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(plan.Objects()).To(HaveLen(1))
	built := plan.Objects()[0].(*corev1.ConfigMap)

	var nested map[string]any
	g.Expect(yaml.Unmarshal([]byte(built.Data["block"]), &nested)).To(Succeed())
	g.Expect(nested).To(Equal(map[string]any{"nested": text}))
	g.Expect(built.Annotations).To(Equal(values.Map))
	g.Expect(built.Finalizers).To(Equal([]string{text, text}))
	g.Expect(built.Data).To(Equal(map[string]string{
		"é": text, "if": text, "with": text, "range": text, "template": text, "block": built.Data["block"],
	}))

	var out bytes.Buffer
	g.Expect(component.WriteYAML(&out, plan.Objects())).To(Succeed())
	read := &corev1.ConfigMap{}
	g.Expect(yaml.UnmarshalStrict(out.Bytes(), read)).To(Succeed())
	g.Expect(read).To(Equal(built))
}

func FuzzTextRoundTrips(f *testing.F) {
	for _, text := range awkward {
		f.Add(text)
	}
	f.Add(strings.Repeat("long  line ", 500))
	f.Fuzz(func(t *testing.T, text string) {
		expectRoundTrip(NewWithT(t), strings.ToValidUTF8(text, "?"))
	})
}

func TestMixedTextRoundTrips(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		NewWithT(t).Expect(seed.Value.Set("1")).To(Succeed())
	}
	piece := rapid.OneOf(rapid.SampledFrom(awkward), rapid.StringN(0, 3, -1))
	rapid.Check(t, func(t *rapid.T) {
		expectRoundTrip(NewGomega(func(message string, _ ...int) { t.Fatal(message) }), strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), ""))
	})
}

func TestTextInsideAnotherValueIsRefused(t *testing.T) {
	for _, line := range []string{`key: a{{ . }}`, `key: a {{ . }}`, `key: '{{ . }}'`, `key: "{{ . }}"`, `a{{ . }}`, `{a: b{{ . }}}`} {
		for _, text := range []string{"plain", "x: y", "x #", "x, y: z", "'\n"} {
			_, err := builder.Build(component.New("c", file("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  "+line), text))
			NewWithT(t).Expect(err).To(MatchError(ContainSubstring("whole value")), "%s with %q", line, text)
		}
	}
}

func TestNilIsAbsentAndNumbersGoAnywhere(t *testing.T) {
	values := struct {
		Map     map[string]string
		List    []string
		Pointer *bool
		Port    int
	}{Port: 80}
	plan := build(t, builder, component.New("c", file(`apiVersion: v1
kind: ConfigMap
metadata: {name: a, annotations: {{ .Map }}, finalizers: {{ .List }}}
immutable: {{ .Pointer }}
data:
  {{ .Port }}: --port={{ .Port }}
  date: 2001-01-01
`), values))
	NewWithT(t).Expect(plan.Objects()).To(ConsistOf(And(
		HaveField("Annotations", BeNil()), HaveField("Finalizers", BeNil()), HaveField("Immutable", BeNil()),
		HaveField("Data", map[string]string{"80": "--port=80", "date": "2001-01-01"}),
	)))
}
