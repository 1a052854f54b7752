package local_test

import (
	"syscall"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
)

// The check that every other test relies on must see the deaths of real processes.
func TestADeathThatNothingAskedForIsFound(t *testing.T) {
	p := planeOf(t)
	p.up()
	p.Expect(p.deaths.Check()).To(Succeed())
	pids := p.pids()

	// These signals go past the harness, as the kernel's would.
	p.Expect(syscall.Kill(pids["kube-scheduler"], syscall.SIGKILL)).To(Succeed())
	p.Eventually(p.deaths.Check).Should(MatchError("kube-scheduler ended, and nothing asked for it: signal: killed"))

	p.Expect(syscall.Kill(pids["supervisor"], syscall.SIGKILL)).To(Succeed())
	p.Eventually(threads.Ended).WithArguments(pids["supervisor"]).Should(Succeed())
	p.Expect(p.deaths.Check()).To(MatchError(HavePrefix("supervisor ended")))
}
