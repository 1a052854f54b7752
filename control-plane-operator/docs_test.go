package operator

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"filippo.io/age"
	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/plane/manifest"
)

var specBlock = regexp.MustCompile("(?s)```yaml\n(spec:\n.*?)```")

func TestTheSpecsInTheDocsRender(t *testing.T) {
	g, blocks := NewWithT(t), 0
	pages, err := filepath.Glob("../docs/*/*.md")
	g.Expect(err).NotTo(HaveOccurred())
	identity, err := age.GenerateX25519Identity()
	g.Expect(err).NotTo(HaveOccurred())
	for _, page := range pages {
		text, err := os.ReadFile(page)
		g.Expect(err).NotTo(HaveOccurred())
		for _, block := range specBlock.FindAllStringSubmatch(string(text), -1) {
			spec := strings.ReplaceAll(block[1], "age1…", identity.Recipient().String())
			file, err := manifest.Read(strings.NewReader("apiVersion: shardplane.io/v1alpha1\nkind: HostedControlPlane\nmetadata: {name: demo}\n"+spec), page)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(Render(io.Discard, file.Plane)).To(Succeed(), page)
			blocks++
		}
	}
	g.Expect(blocks).To(BeNumerically(">=", 10))
}
