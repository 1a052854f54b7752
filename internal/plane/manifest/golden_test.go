package manifest_test

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/rogpeppe/go-internal/txtar"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/internal/plane/manifest"
)

var update = flag.Bool("update", false, "rewrite the want sections in testdata")

// TestGolden reads each file of the archives in testdata. The section after it is what must come of it.
func TestGolden(t *testing.T) {
	for path, archive := range archives(t) {
		for i := 0; i < len(archive.Files); i += 2 {
			input, want := archive.Files[i], &archive.Files[i+1]
			t.Run(input.Name, func(t *testing.T) {
				got := describe(t, input)
				if *update {
					want.Data = []byte(got)
				}
				NewWithT(t).Expect(got).To(Equal(string(want.Data)))
			})
		}
		if *update {
			NewWithT(t).Expect(os.WriteFile(path, txtar.Format(archive), 0o644)).To(Succeed())
		}
	}
}

func archives(t testing.TB) map[string]*txtar.Archive {
	g := NewWithT(t)
	paths, err := filepath.Glob("testdata/*.txtar")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(paths).NotTo(BeEmpty())
	all := map[string]*txtar.Archive{}
	for _, path := range paths {
		all[path], err = txtar.ParseFile(path)
		g.Expect(err).NotTo(HaveOccurred())
	}
	return all
}

func describe(t *testing.T, input txtar.File) string {
	f, err := manifest.Read(bytes.NewReader(input.Data), input.Name)
	if err != nil {
		return err.Error() + "\n"
	}
	plane, err := yaml.Marshal(f.Plane)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return strings.Join(append(f.Notes, string(plane)), "\n")
}
