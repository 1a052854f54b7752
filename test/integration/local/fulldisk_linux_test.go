package local_test

import (
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/test/internal/symptoms"
)

const smallDiskVariable = "TEST_SMALL_DISK"

// withSmallDisk runs the test again, in a mount namespace of its own, and there returns a file system of 400 MiB.
func withSmallDisk(t *testing.T) (dir string, inside bool) {
	g := NewWithT(t)
	if dir = os.Getenv(smallDiskVariable); dir != "" {
		g.Expect(syscall.Mount("none", dir, "tmpfs", 0, "size=400m")).To(Succeed())
		return dir, true
	}
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")
	again.Env = append(os.Environ(), smallDiskVariable+"="+t.TempDir())
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWUSER,
		Unshareflags: syscall.CLONE_NEWNS,
		UidMappings:  []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings:  []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := again.CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), "%s", out)
	g.Expect(string(out)).To(ContainSubstring("--- PASS: " + t.Name()))
	return "", false
}

func TestAFullDiskIsNamed(t *testing.T) {
	t.Parallel()
	disk, inside := withSmallDisk(t)
	if !inside {
		return
	}
	p := newPlaneIn(t, disk)
	p.wantShards()
	p.deaths.Allow(deaths.LostLeases, deaths.Allowance{Process: "etcd-0"})
	p.up()
	member := p.member("etcd-0")

	filler, err := os.Create(filepath.Join(disk, "filler"))
	p.Expect(err).NotTo(HaveOccurred())
	_, err = io.Copy(filler, rand.Reader)
	p.Expect(err).To(MatchError(syscall.ENOSPC))
	p.Expect(filler.Close()).To(Succeed())
	p.signal(member.PID, syscall.SIGKILL)
	p.Eventually(p.degraded).Should(And(ContainSubstring("etcd-0 has no room"), ContainSubstring("#diskfull")))

	p.Expect(os.Remove(filler.Name())).To(Succeed())
	p.Eventually(p.symptoms).Should(Equal(symptoms.None))
}
