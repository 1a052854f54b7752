package local_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/test/internal/tenant"
)

// The etcd that someone else runs is that of another local plane.
func TestAPlaneRunsOnUnmanagedShards(t *testing.T) {
	host := newPlane(t)
	host.up()
	first := host.shellEnv("default", "ETCDCTL_ENDPOINTS", "ETCDCTL_CACERT", "ETCDCTL_CERT", "ETCDCTL_KEY")
	second := host.shellEnv("leases", "ETCDCTL_ENDPOINTS", "ETCDCTL_CACERT")

	p := newPlane(t)
	p.spec = fmt.Sprintf(`
apiVersion: shardplane.io/v1alpha1
kind: HostedControlPlane
metadata: {name: guest}
spec:
  networking: {serviceNetwork: [{cidr: "fd00:10:96::/112"}]}
  etcd:
    managementType: Unmanaged
    keyPrefix: /guest
    unmanaged:
      endpoint: %s
      tls: {clientSecret: {name: external-etcd}}
      shards:
      - {name: events, resources: [{apiGroup: "", resource: events}], endpoint: %q}
`, first[0], strings.ReplaceAll(second[0], ",", ";"))
	p.Expect(p.upFails()).To(ContainSubstring("give --etcd-tls-dir a directory with the files of Secret external-etcd"))

	secret := t.TempDir()
	write := func(name string, data []byte) {
		p.Expect(os.WriteFile(filepath.Join(secret, name), data, 0o600)).To(Succeed())
	}
	write("etcd-client.crt", p.read(first[2]))
	write("etcd-client.key", p.read(first[3]))
	write("etcd-client-ca.crt", p.read(first[1]))
	p.Expect(p.upFails("--etcd-tls-dir", secret)).To(And(HavePrefix("shard events: "), ContainSubstring("unknown authority")))
	p.Expect(os.ReadDir(p.dir)).To(BeEmpty())

	write("etcd-client-ca.crt", append(p.read(first[1]), p.read(second[1])...))
	p.up("--etcd-tls-dir", secret)
	p.Expect(p.api().CoreV1().Events(namespace).Create(p.ctx(), tenant.Event("routed"), metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	p.Expect(host.count("leases", "/guest/events/default/routed")).To(Equal(1))
	p.Expect(p.count("default", "/guest/events/")).To(BeZero())
	p.Expect(p.count("default", "/guest/namespaces/default")).To(Equal(1))
	p.Expect(p.text()).To(MatchRegexp(`^guest: Available.*\n.*\ndefault +unmanaged .*\nevents +unmanaged .* events\nNext expiry: .*\n$`))

	t.Log("the plane keeps its copy of the files")
	p.Expect(os.RemoveAll(secret)).To(Succeed())
	p.Expect(p.restartedBy()).To(BeEmpty())

	p.deaths.Allow(deaths.LostLeases)
	host.down()
	p.Expect(p.status().Conditions).To(ContainElement(And(HaveField("Type", "EtcdAvailable"), HaveField("Status", metav1.ConditionFalse))))
}
