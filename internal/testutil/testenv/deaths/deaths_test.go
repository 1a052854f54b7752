package deaths_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
)

const goPanic = "panic: runtime error: index out of range [0] with length 0\n\ngoroutine 7 [running]:\n"

// plane is the logs of one, as its processes write them.
type plane struct {
	*WithT
	*deaths.Watch
	dir string
}

func newPlane(t *testing.T) plane {
	dir := filepath.Join(t.TempDir(), "plane")
	p := plane{NewWithT(t), deaths.Guard(t, dir), dir}
	p.Expect(os.MkdirAll(filepath.Join(dir, "logs"), 0o700)).To(Succeed())
	return p
}

func (p plane) path(process string) string { return filepath.Join(p.dir, "logs", process+".log") }

func (p plane) log(process, text string) {
	file, err := os.OpenFile(p.path(process), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(file.WriteString(text)).Error().NotTo(HaveOccurred())
	p.Expect(file.Close()).To(Succeed())
}

func (p plane) say(second int, message, process, more string) {
	const format = "time=2030-01-01T00:00:%02d.000Z level=INFO msg=%q process=%s %s\n"
	p.log("supervisor", fmt.Sprintf(format, second, message, process, more))
}

// run logs the start of a process that has ended since, by the test's hand or not.
func (p plane) run(process string, killed bool) (pid int) {
	cmd := exec.Command("true")
	p.Expect(cmd.Start()).To(Succeed())
	pid = cmd.Process.Pid
	if killed {
		p.Expect(threads.Signal(pid, syscall.SIGKILL)).To(Succeed())
	}
	_ = cmd.Wait()
	p.say(0, "started", process, fmt.Sprint("pid=", pid))
	return pid
}

func (p plane) end(second int, process, cause string) {
	p.say(second, "process ended", process, fmt.Sprintf("cause=%q", cause))
}

func (p plane) finds(texts ...string) {
	err := p.Check()
	p.ExpectWithOffset(1, err).To(MatchError(deaths.ErrUnasked))
	p.ExpectWithOffset(1, strings.Count(err.Error(), deaths.ErrUnasked.Error())).To(Equal(len(texts)), err.Error())
	for _, text := range texts {
		p.ExpectWithOffset(1, err.Error()).To(ContainSubstring(text))
	}
}

func TestAKillExcusesOneEndAndNoPanic(t *testing.T) {
	p := newPlane(t)
	p.run("etcd-0", true)
	p.end(0, "etcd-0", "signal: killed")
	p.Expect(p.Check()).To(Succeed())

	p.run("etcd-0", false)
	p.end(0, "etcd-0", "signal: killed")
	p.log("etcd-0", goPanic)
	p.finds("etcd-0 ended", "etcd-0 logged a panic")
}

func TestAnAllowanceIsForOneCheckAndNoPanic(t *testing.T) {
	p := newPlane(t)
	p.Allow(deaths.LostLeases)
	p.end(0, "kube-scheduler", "Leaderelection lost (exit status 1)")
	p.end(0, "kube-controller-manager", "signal: killed")
	p.log("kube-scheduler", `E0101 panic.go:262] "Observed a panic" panic="nil map"`+"\n")
	p.finds("kube-controller-manager ended", "kube-scheduler logged a panic")

	p.end(0, "kube-scheduler", "Leaderelection lost (exit status 1)")
	p.finds("kube-scheduler ended")
}

func TestDamageExcusesAMemberUntilItHasNewFiles(t *testing.T) {
	p := newPlane(t)
	crash := func(name string) {
		p.run(name, false)
		p.log(name, goPanic)
		p.end(0, name, "panic (exit status 2)")
	}
	deaths.Damaged(p.run("etcd-0", true))
	p.say(0, "prepared", "etcd-0", `start="restart with its data"`)
	crash("etcd-0")
	crash("etcd-1")
	p.say(0, "prepared", "etcd-0", `start="join as a learner"`)
	p.finds("etcd-1 ended", "etcd-1 logged a panic")

	crash("etcd-0")
	p.finds("etcd-0 ended", "etcd-0 logged a panic")
}

func TestWhatThePlaneOrdersIsAskedFor(t *testing.T) {
	p := newPlane(t)
	p.say(1, "restarting for a new configuration", "kube-apiserver-2", "")
	p.end(12, "kube-scheduler", "Leaderelection lost (exit status 1)")
	p.say(13, "ready", "kube-apiserver-2", "")
	p.Expect(p.Check()).To(Succeed())

	p.end(40, "kube-scheduler", "Leaderelection lost (exit status 1)")
	p.finds("kube-scheduler ended")
}

func TestARemovedMemberMayPanicForThatAlone(t *testing.T) {
	p := newPlane(t)
	const lastWords = `{"level":"panic","msg":"failed to find local ID in cluster members"}`
	p.log("etcd-1", lastWords+"\npanic: failed to find local ID in cluster members\n")
	p.end(0, "etcd-1", lastWords+" (exit status 2)")
	p.Expect(p.Check()).To(Succeed())

	p.log("etcd-1", goPanic+lastWords+"\n")
	p.finds("index out of range")
}

func TestASupervisorMustSayThatItHasStopped(t *testing.T) {
	p := newPlane(t)
	p.run("supervisor", true)
	p.run("supervisor", false)
	p.log("supervisor", "msg=stopped\n")
	p.Expect(p.Check()).To(Succeed())

	p.run("supervisor", false)
	p.run("supervisor", false)
	p.finds("supervisor ended", "supervisor ended")
}

func TestALogIsFollowedThroughRotationAndDeletion(t *testing.T) {
	p := newPlane(t)
	const before = "a line from before\n"
	p.log("kube-apiserver", before)
	p.Expect(p.Check()).To(Succeed())

	p.Expect(os.WriteFile(p.path("kube-apiserver")+".1", []byte(before+goPanic), 0o600)).To(Succeed())
	p.Expect(os.Truncate(p.path("kube-apiserver"), 0)).To(Succeed())
	p.finds("index out of range")

	p.log("kube-apiserver", "fatal error: concurrent map writes\n")
	p.Expect(os.RemoveAll(p.dir)).To(Succeed())
	p.finds("concurrent map writes")
}
