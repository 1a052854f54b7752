package main

import (
	"os/exec"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// The compiler would let this folder import internal packages, which no author outside can.
func TestUsesOnlyPublicPackages(t *testing.T) {
	g := NewWithT(t)
	out, err := exec.Command("go", "list", "-deps", "-test", "-f", "{{.ImportPath}}", "./...").Output()
	g.Expect(err).NotTo(HaveOccurred())
	var ours []string
	for path := range strings.Lines(string(out)) {
		g.Expect(path).NotTo(HavePrefix("go.etcd.io"))
		if rest, found := strings.CutPrefix(path, "github.com/shardplane/shardplane/"); found {
			ours = append(ours, rest)
		}
	}
	g.Expect(ours).To(HaveEach(MatchRegexp(`^(examples/auditlog|support/(component|stateful|pki))\b`)))
}
