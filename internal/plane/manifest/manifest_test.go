package manifest_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/shardplane/shardplane/internal/plane/manifest"
)

const (
	example = "../../../examples/sharded.yaml"
	header  = "apiVersion: shardplane.io/v1alpha1\nkind: HostedControlPlane\nmetadata: {name: demo}\n"
)

func mustRead(g Gomega, text string) *manifest.File {
	f, err := manifest.Read(strings.NewReader(text), "plane.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	return f
}

func TestEncodings(t *testing.T) {
	g := NewWithT(t)
	text, err := os.ReadFile(example)
	g.Expect(err).NotTo(HaveOccurred())
	want := mustRead(g, string(text)).Plane
	asJSON, err := json.MarshalIndent(want, "", "\t")
	g.Expect(err).NotTo(HaveOccurred())

	for name, e := range map[string]encoding.Encoding{
		"UTF-8":             unicode.UTF8,
		"UTF-8 with BOM":    unicode.UTF8BOM,
		"UTF-16LE with BOM": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE with BOM": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16LE":          unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16BE":          unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		for _, source := range [][]byte{text, asJSON} {
			encoded, err := e.NewEncoder().String(strings.ReplaceAll(string(source), "\n", "\r\n"))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(mustRead(g, encoded).Plane).To(BeComparableTo(want), name)
		}
	}
}

func TestReadFile(t *testing.T) {
	g := NewWithT(t)
	g.Expect(manifest.ReadFile(example, nil)).To(HaveField("Plane.Namespace", "demo"))
	g.Expect(manifest.ReadFile("-", strings.NewReader(header))).To(HaveField("Plane.Namespace", ""))
	g.Expect(manifest.ReadFile("-", strings.NewReader(""))).Error().To(MatchError(HavePrefix("standard input has 1 problem\n")))
	g.Expect(manifest.ReadFile(filepath.Join(t.TempDir(), "none"), nil)).Error().To(MatchError(fs.ErrNotExist))
	g.Expect(manifest.ReadFile(t.TempDir(), nil)).Error().To(MatchError(ContainSubstring("is a directory")))
}

// test/integration/api holds the cases for the CRD's rules.
func TestCheckUpdateKeepsThePlanesIdentity(t *testing.T) {
	g := NewWithT(t)
	in := func(metadata string) *manifest.File {
		return mustRead(g, strings.Replace(header, "name: demo", metadata, 1))
	}
	old := in("name: a, namespace: here")
	g.Expect(in("name: a").CheckUpdate(old)).To(Succeed())
	g.Expect(in("name: b, namespace: there").CheckUpdate(old)).To(MatchError(`plane.yaml has 2 problems
  metadata.name: cannot be changed, because that makes another plane; keep a
  metadata.namespace: cannot be changed, because that makes another plane; keep here`))
}

func TestAnExportedPlanesStatusGivesItsVersion(t *testing.T) {
	g := NewWithT(t)
	pinned := mustRead(g, header+"spec: {version: v1.34.3}")
	g.Expect(pinned.CheckUpdate(mustRead(g, header+"status: {version: v1.34.3}"))).To(Succeed())
	g.Expect(pinned.CheckUpdate(mustRead(g, header+"status: {version: v1.35.0}"))).To(MatchError(ContainSubstring("spec.version")))
}

type endless struct{}

func (endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte("y\n"), len(p))), nil
}

func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i, i+1)
	}
	return text.String()
}

type hostileInput struct {
	name  string
	open  func() io.Reader
	cause string
}

func hostileInputs() []hostileInput {
	text := func(parts ...string) func() io.Reader {
		whole := strings.Join(parts, "")
		return func() io.Reader { return strings.NewReader(whole) }
	}
	repeat := strings.Repeat
	return []hostileInput{
		{"empty", text(), "it is empty"},
		{"binary", text("\x7fELF\x02\x01\x01\x00"), "it is binary"},
		{"zeros", text(repeat("\x00", 100)), "it is binary"},
		{"Latin-1", text(header, "# caf\xe9"), "neither UTF-8 nor UTF-16"},
		{"50 MB", func() io.Reader { return io.LimitReader(endless{}, 50e6) }, "the limit is 1 MiB"},
		{"endless", func() io.Reader { return endless{} }, "the limit is 1 MiB"},
		{"alias bomb", text("a0: &a0 x\n", numbered("a%[2]d: &a%[2]d ["+repeat("*a%[1]d,", 9)+"]\n", 20)), "with aliases expanded"},
		{"merge bomb", text("a0: &a0 {}\n", numbered("a%[2]d: &a%[2]d {<<: ["+repeat("*a%[1]d,", 9)+"]}\n", 20)), "with aliases expanded"},
		{"aliases of long text", text("a: &a ", repeat("x", 500_000), "\nb: [", repeat("*a,", 50_000), "]"), "aliases expand to over 4 MiB"},
		{"an alias in itself", text("a: &a [*a]"), "contains itself"},
		{"deep YAML", text(repeat("[", 200), repeat("]", 200)), "deeper than 100"},
		{"deep JSON", text(repeat(`{"a":`, 5000), "1", repeat("}", 5000)), "deeper than 100"},
		{"only brackets", text(repeat("[", 1<<20)), "too deep a nesting"},
		{"deep dashes", text(repeat("- ", 500_000)), "depth"},
		{"many dashes", text(repeat("-\n", 500_000)), "too many values"},
		{"many keys", text("{", repeat("a,", 190_000), "}"), "too many values"},
		{"many documents", text(repeat("--- a\n", 170_000)), "too many values"},
		{"many empty documents", text(repeat("---\n", 250_000)), "it is empty"},
		{"many comments", text(repeat("#\n\n", 340_000)), "it is empty"},
		{"many unknown fields", text(header, "spec:\n", numbered("  field%d: %d\n", 9_000)), "and 8950 more"},
		{"a huge plane", text(header, "spec:\n", numbered("  field%d: %d\n", 45_000)), "the limit is 20000"},
		{"many scraps", text(repeat("--- a\n", 99_000)), "not a Kubernetes object"},
		{"many bad labels", text(strings.TrimSuffix(header, "}\n"), ", labels: {", numbered("-%d: -%dx,", 9_000), "}}"), "metadata.labels"},
		{"many shards", text(header, "spec: {etcd: {managed: {shards: [", repeat("{name: a},", 5_000), "]}}}"), "list at most 10"},
		{"a long number", text(header, "spec: {etcd: {managed: {quota: ", repeat("9", 1_000_000), "}}}"), "quota"},
		{"a huge exponent", text(header, "spec: {etcd: {managed: {quota: 1e999999999}}}"), "exponent"},
		{"a tiny exponent", text(header, `spec: {etcd: {managed: {quota: "1e-999999999"}}}`), "exponent"},
		{"a quota past int64", text(header, `spec: {etcd: {managed: {quota: "9e99"}}}`), "quota"},
	}
}

// All that a read allocates is a bound on its memory that no clock or collector can upset.
func TestHostileInput(t *testing.T) {
	for _, input := range hostileInputs() {
		t.Run(input.name, func(t *testing.T) {
			g := NewWithT(t)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := manifest.Read(input.open(), "input")
			runtime.ReadMemStats(&after)

			g.Expect(err).To(MatchError(ContainSubstring(input.cause)))
			g.Expect(len(err.Error())).To(BeNumerically("<", 64<<10))
			g.Expect((after.TotalAlloc-before.TotalAlloc)>>20).To(BeNumerically("<", 250), "MiB allocated")
		})
	}
}

func FuzzRead(f *testing.F) {
	for _, archive := range archives(f) {
		for i := 0; i < len(archive.Files); i += 2 {
			f.Add(archive.Files[i].Data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		g := NewWithT(t)
		first, err := manifest.Read(bytes.NewReader(data), "input")
		if err != nil {
			var invalid *manifest.InvalidError
			g.Expect(errors.As(err, &invalid)).To(BeTrue())
			g.Expect(invalid.Problems).NotTo(BeEmpty())
			return
		}
		if first.Conversion != nil {
			converted := mustRead(g, string(first.Conversion.YAML))
			g.Expect(converted.Notes).To(BeEmpty())
			g.Expect(converted.Plane).To(Equal(first.Plane))
		}
		// What is accepted reads back as the same plane.
		written, err := json.Marshal(first.Plane)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(mustRead(g, string(written)).CheckUpdate(first)).To(Succeed())
	})
}

func TestAConversionKeepsText(t *testing.T) {
	g := NewWithT(t)
	first := mustRead(g, `{apiVersion: hypershift.openshift.io/v1beta1, kind: HostedCluster, metadata: {name: demo, annotations: {a: "1\N2\x7f"}}, spec: {}}`)
	g.Expect(mustRead(g, string(first.Conversion.YAML)).Plane.Annotations).To(Equal(map[string]string{"a": "1\u00852\x7f"}))
}

// With -benchtime=1x this is the cost to a command, which also has to load the schema.
func BenchmarkReadExample(b *testing.B) {
	for b.Loop() {
		if _, err := manifest.ReadFile(example, nil); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkHostileInput(b *testing.B) {
	for _, input := range hostileInputs() {
		b.Run(input.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := manifest.Read(input.open(), "input"); err == nil {
					b.Fatal("the input was accepted")
				}
			}
		})
	}
}
