package load_test

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sys/unix"

	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
	"github.com/shardplane/shardplane/test/internal/cli"
)

func TestTopRefreshesOnATerminalUntilInterrupted(t *testing.T) {
	u, url := newUser(t), testenv.Etcd(t)
	etcd := u.etcd(clientv3.Config{Endpoints: []string{url}})
	u.Expect(etcd.Put(t.Context(), "/registry/pods/ns/a", "")).Error().NotTo(HaveOccurred())
	screen, terminal := u.terminal()
	top := func(more ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), cli.Path(t), append([]string{"top", "--endpoints", url, "--window=1s"}, more...)...)
		cmd.Stdout, cmd.Env = terminal, append(os.Environ(), "TERM=xterm")
		return cmd
	}
	u.Expect(top("--once").Run()).To(Succeed())
	u.Eventually(screen, testshard.Patience).Should(gbytes.Say(`^Keys under[^\x1b]*pods +default +1 `))

	live := top()
	u.Expect(live.Start()).To(Succeed())
	u.Eventually(screen, testshard.Patience).Should(gbytes.Say(`(?s)\x1b\[H.*pods +default +1 `))
	u.Expect(etcd.Put(t.Context(), "/registry/pods/ns/b", "")).Error().NotTo(HaveOccurred())
	u.Eventually(screen, testshard.Patience).Should(gbytes.Say(`(?s)\x1b\[H.*pods +default +2 `))
	u.Expect(live.Process.Signal(os.Interrupt)).To(Succeed())
	u.Expect(live.Wait()).To(Succeed())
}

// terminal returns what a new pseudo-terminal shows, and the end that a program writes to.
func (u user) terminal() (*gbytes.Buffer, *os.File) {
	outer, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	u.Expect(err).NotTo(HaveOccurred())
	u.Expect(unix.IoctlSetPointerInt(int(outer.Fd()), unix.TIOCSPTLCK, 0)).To(Succeed())
	number, err := unix.IoctlGetInt(int(outer.Fd()), unix.TIOCGPTN)
	u.Expect(err).NotTo(HaveOccurred())
	inner, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	u.Expect(err).NotTo(HaveOccurred())
	u.t.Cleanup(func() { _, _ = inner.Close(), outer.Close() })
	return gbytes.BufferReader(outer), inner
}
