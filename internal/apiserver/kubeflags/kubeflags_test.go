package kubeflags_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/apiserver/kubeflags"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func TestShardsOnTheSameServersShareACheck(t *testing.T) {
	g := NewWithT(t)
	p := testshard.Plane(t, `
etcd:
  unmanaged:
    endpoint: https://main
    shards:
    - {name: a, endpoint: "https://one;https://two", resources: [{resource: pods}]}
    - {name: b, endpoint: "https://two;https://one", resources: [{resource: nodes}]}
    - {name: c, endpoint: "https://three", resources: [{resource: events}]}`)
	var paths []string
	for _, s := range p.Shards {
		paths = append(paths, kubeflags.ShardCheckPath(p, s))
	}
	g.Expect(paths).To(Equal([]string{"/readyz/etcd", "/readyz/etcd-override-0", "/readyz/etcd-override-0", "/readyz/etcd-override-1"}))
	g.Expect(kubeflags.ReadyPath(p)).To(Equal(
		"/readyz?exclude=etcd-override-0&exclude=etcd-override-readiness-0&exclude=etcd-override-1&exclude=etcd-override-readiness-1"))
}

func TestUnshardedPlaneHasNoOverrides(t *testing.T) {
	g, p := NewWithT(t), testshard.Plane(t, "{}")
	g.Expect(kubeflags.APIServer(p, "/pki", kubeflags.Listen{}, kubeflags.Etcd{Endpoints: p.ServiceEndpoints, Socket: "/run/router.sock"})).To(And(
		ContainElement("--etcd-servers=https://etcd-client.demo.svc:2379"), Not(ContainElement(HavePrefix("--etcd-servers-overrides")))))
	g.Expect(kubeflags.ReadyPath(p)).To(Equal("/readyz"))
}
