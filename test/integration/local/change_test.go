package local_test

import (
	"crypto/tls"
	"net/url"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
)

// restartedBy returns the processes that `up` replaces.
func (p *plane) restartedBy() []string {
	p.t.Helper()
	before := p.pids()
	p.up()
	var names []string
	for name, pid := range p.pids() {
		if before[name] != pid && name != layout.Front { // that comes with the first new apiserver
			names = append(names, name)
		}
	}
	return names
}

func TestAChangeRestartsOnlyWhatItMust(t *testing.T) {
	p := newPlane(t)
	p.up()
	data := newLedger(p)
	log := layout.Dir(p.dir).Log("supervisor")

	t.Log("a forbidden change leaves everything as it is")
	spec, pids, stored := p.spec, p.pids(), p.read(filepath.Join(p.dir, "spec.json"))
	for _, change := range [][3]string{
		{"replicas: 3", "replicas: 2", "replicas"},
		{"      shards:", "      version: v3.6.17\n      shards:", "a local plane runs the etcd inside this program"},
		{"resource: events", "resource: secrets", "storage.allowDataLoss"},
		{"10.96.0.0/16", "10.97.0.0/16", "serviceNetwork"},
		{"v1.34.3", "v1.33.4", "version"},
		{"name: demo", "name: other", "holds the plane demo, not other"},
	} {
		p.edit("512Mi", "600Mi")
		p.edit(change[0], change[1])
		p.Expect(p.upFails()).To(ContainSubstring(change[2]))
		p.spec = spec
	}
	p.Expect(p.pids()).To(Equal(pids))
	p.Expect(p.read(filepath.Join(p.dir, "spec.json"))).To(Equal(stored))

	t.Log("a new quota waits while the shard cannot spare a member")
	frozen := []int{pids["etcd-leases-0"], pids["etcd-leases-1"]}
	p.deaths.Allow(deaths.LostLeases)
	p.freeze(frozen...)
	p.edit("512Mi", "600Mi")
	_, stderr, err := p.try("local", "up", "-f", "-", "--timeout=5s")
	p.Expect(err).To(HaveOccurred())
	p.Expect(stderr).To(ContainSubstring("the --timeout of 5s passed before the plane was ready"))
	for _, name := range []string{"supervisor", "etcd-leases-0", "etcd-leases-1", "etcd-leases-2"} {
		p.Expect(alive(pids[name])).To(BeTrue(), name)
	}
	for _, pid := range frozen {
		p.signal(pid, syscall.SIGCONT)
	}
	p.up()

	t.Log("it restarts that shard's members one by one, the leader last")
	leader, seen := p.leader("leases"), len(p.read(log))
	p.edit("600Mi", "700Mi")
	p.Expect(p.restartedBy()).To(ConsistOf("etcd-leases-0", "etcd-leases-1", "etcd-leases-2"))
	order := regexp.MustCompile(`msg="?(restarting|ready)\b.*process=(\S+)`).FindAllStringSubmatch(string(p.read(log)[seen:]), -1)
	p.Expect(order).To(HaveLen(6))
	p.Expect(order[4][1:]).To(Equal([]string{"restarting", leader}))
	for i := 0; i < len(order); i += 2 {
		p.Expect(order[i+1][1:]).To(Equal([]string{"ready", order[i][2]}))
	}
	etcd := p.etcd("leases")
	for _, endpoint := range etcd.Endpoints() {
		p.Expect(etcd.Status(p.ctx(), endpoint)).To(HaveField("DbSizeQuota", BeEquivalentTo(700<<20)))
	}
	p.Expect(p.status().Conditions).To(HaveEach(HaveField("ObservedGeneration", BeEquivalentTo(3))))

	t.Log("a TLS profile reaches every server")
	p.Expect(p.handshakes(tls.VersionTLS12)).To(HaveEach(Succeed()))
	p.edit("  networking:", "  configuration: {apiServer: {tlsSecurityProfile: {type: Modern, modern: {}}}}\n  networking:")
	p.Expect(p.restartedBy()).To(HaveLen(8))
	p.Expect(p.handshakes(tls.VersionTLS12)).To(HaveEach(MatchError(ContainSubstring("protocol version not supported"))))
	p.Expect(p.handshakes(tls.VersionTLS13)).To(HaveEach(Succeed()))
	data.checkAndAdd()

	t.Log("so do the ciphers of a custom one")
	p.edit("{type: Modern, modern: {}}", "{type: Custom, custom: {minTLSVersion: VersionTLS12, ciphers: [ECDHE-ECDSA-AES128-GCM-SHA256]}}")
	p.up()
	p.Expect(p.handshakes(tls.VersionTLS12, tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256)).To(HaveEach(Succeed()))
	p.Expect(p.handshakes(tls.VersionTLS12, tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384)).To(HaveEach(MatchError(ContainSubstring("handshake failure"))))
}

func (p *plane) leader(shard string) string {
	p.t.Helper()
	for _, m := range p.cluster(shard).Observe(p.ctx()) {
		if m.Leader {
			return m.Name
		}
	}
	p.t.Fatalf("shard %s has no leader", shard)
	return ""
}

// handshakes returns the outcome at every port of the plane.
func (p *plane) handshakes(version uint16, ciphers ...uint16) []error {
	p.t.Helper()
	var outcomes []error
	shake := func(address string, config *tls.Config, err error) {
		p.Expect(err).NotTo(HaveOccurred())
		u, err := url.Parse(address)
		p.Expect(err).NotTo(HaveOccurred())
		config.MinVersion, config.MaxVersion, config.CipherSuites = version, version, ciphers
		conn, err := (&tls.Dialer{Config: config}).DialContext(p.ctx(), "tcp", u.Host)
		if outcomes = append(outcomes, err); err == nil {
			_ = conn.Close()
		}
	}
	loaded := p.layout()
	for _, s := range loaded.Shards {
		for i, name := range s.MemberNames() {
			m := loaded.Member(s, name)
			client, err := m.Client.ClientTLS()
			shake(m.Peers[i].ClientURL, client, err)
			peer, err := m.Peer.ClientTLS()
			shake(m.Peers[i].PeerURL, peer, err)
		}
	}
	for _, program := range layout.Programs {
		admin, err := rest.TLSConfigFor(p.config())
		shake(loaded.URL(program), admin, err)
	}
	return outcomes
}
