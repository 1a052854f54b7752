package manifest_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/manifest"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func TestAdviceIsReadAsAnEditOfTheRunningPlane(t *testing.T) {
	g := NewWithT(t)
	running := testshard.Spec(t, `{version: v1.35.0, etcd: {managed: {shards: [{name: old, replicas: 1, resources: [{apiGroup: "", resource: pods}]}]}}}`)
	read := func(text string) (*manifest.File, error) {
		return manifest.ReadEdit("-", strings.NewReader(text), func() (*v1alpha1.HostedControlPlane, error) { return running, nil })
	}
	const block = "# why\nshards:\n- {name: new, replicas: 3, resources: [{apiGroup: a.io, resource: '*'}]}\n"
	for text, name := range map[string]string{block: "new", "\ufeff" + strings.ReplaceAll(block, "\n", "\r\n"): "new", "# No shard is needed.\n": "old"} {
		g.Expect(read(text)).To(HaveField("Plane.Spec", And(HaveField("Version", "v1.35.0"), HaveField("Etcd.Managed.Shards", ConsistOf(HaveField("Name", name))))))
	}
	g.Expect(read(strings.Replace(block, "3", "2", 1))).Error().To(MatchError(ContainSubstring("spec.etcd.managed.shards[0].replicas")))
	g.Expect(read("")).Error().To(MatchError(ContainSubstring("it is empty")))
	g.Expect(manifest.Read(strings.NewReader(block), "a file")).Error().To(MatchError(ContainSubstring("has no kind")))
}
