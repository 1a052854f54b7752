package operator

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/plane/manifest"
)

var update = flag.Bool("update", false, "rewrite the golden files; read the diff afterwards")

func TestRenderGolden(t *testing.T) {
	for _, name := range []string{"sharded.yaml", "unmanaged.yaml", "custom-kinds.yaml"} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			file, err := manifest.ReadFile(filepath.Join("..", "examples", name), nil)
			g.Expect(err).NotTo(HaveOccurred())
			var got bytes.Buffer
			g.Expect(Render(&got, file.Plane)).To(Succeed())
			golden := filepath.Join("testdata", name)
			if *update {
				g.Expect(os.WriteFile(golden, got.Bytes(), 0o600)).To(Succeed())
			}
			want, err := os.ReadFile(golden)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(cmp.Diff(string(want), got.String())).To(BeEmpty(), "if this is meant, run go test -update; a changed pod template restarts every plane")
		})
	}
}

func TestFeatureGates(t *testing.T) {
	for list, want := range map[string]bool{"EtcdSharding": true, "EtcdSharding=true": true, "EtcdSharding=false": false, "EtcdSharding, EtcdSharding=0": false} {
		on := !want
		NewWithT(t).Expect(featureGates{sharding: &on}.Set(list)).To(Succeed())
		NewWithT(t).Expect(on).To(Equal(want), list)
	}
	for list, want := range map[string]string{"Sharding=true": "the only one is EtcdSharding", "EtcdSharding=maybe": "use true or false"} {
		NewWithT(t).Expect(featureGates{sharding: new(true)}.Set(list)).To(MatchError(ContainSubstring(want)))
	}
}
