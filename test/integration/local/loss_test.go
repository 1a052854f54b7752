package local_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
)

// loseKeys takes items away whole, and all before the supervisor next looks.
func (p *plane) loseKeys(items ...string) {
	p.t.Helper()
	away, supervisor := p.t.TempDir(), p.pids()["supervisor"]
	p.freeze(supervisor)
	defer p.signal(supervisor, syscall.SIGCONT)
	for _, item := range items {
		p.Expect(os.Rename(filepath.Join(p.dir, "pki", item), filepath.Join(away, item))).To(Succeed())
	}
}

func TestLostAuthoritiesAreReplacedUnderWriters(t *testing.T) {
	t.Parallel()
	const peers = "etcd-leases-peer-signer"
	p := newPlane(t)
	p.want(shape{main: 1, events: 1, eventsOnDisk: true, leases: 3})
	p.up()
	writers := p.startWriters()
	replace := func(items ...string) string {
		before := p.authorities()
		p.loseKeys(items...)
		p.up() // or the supervisor would take a minute to look
		p.Eventually(func() bool { return p.layout().Record.Trust.Rotating() }).Should(BeFalse())
		for name, certificate := range p.authorities() {
			p.Expect(certificate == before[name]).To(Equal(name != peers), name)
		}
		writers.check("the loss of " + items[0])
		return string(p.read(filepath.Join(p.dir, "logs", "supervisor.log")))
	}

	t.Log("an authority whose certificate is left is rotated, and one whose key is left is put back")
	p.Expect(replace(peers, "root-ca")).To(And(ContainSubstring(peers+": it was lost, so a rotation begins"), Not(ContainSubstring("restart together"))))

	t.Log("members that trust an authority of which nothing is left restart together")
	p.deaths.Allow(deaths.LostLeases)
	p.Expect(replace(peers, "etcd-leases-trust")).To(ContainSubstring("restart together"))
	p.Eventually(p.text).Should(And(HavePrefix("demo: Available"), Not(ContainSubstring("Degraded"))))
}
