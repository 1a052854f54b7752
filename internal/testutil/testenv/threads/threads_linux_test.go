package threads_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
)

const asParent = "SHARDPLANE_TEST_PARENT"

// The first thread is the one that takes a signal, so it is kept for being busy.
func init() { runtime.LockOSThread() }

func TestMain(m *testing.M) {
	if os.Getenv(asParent) != "" {
		reapChildren()
	}
	m.Run()
}

// reapChildren prints the pid of a child, and that of another each time that it has reaped one.
func reapChildren() {
	go func() {
		for {
			child := exec.Command("sleep", "60")
			child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
			if err := child.Start(); err != nil {
				panic(err)
			}
			fmt.Println(child.Process.Pid)
			_ = child.Wait() // it is killed
		}
	}()
	for began := time.Now(); time.Since(began) < time.Minute; {
		runtime.Gosched()
	}
	os.Exit(1)
}

func TestAFrozenParentReapsNoChild(t *testing.T) {
	g := NewWithT(t)
	parent := exec.Command(os.Args[0])
	parent.Env = append(os.Environ(), asParent+"=1")
	children, err := parent.StdoutPipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(parent.Start()).To(Succeed())
	t.Cleanup(func() { _, _ = parent.Process.Kill(), parent.Wait() })

	for range 200 {
		var child int
		g.Expect(fmt.Fscanln(children, &child)).To(Equal(1))
		g.Expect(threads.Ended(child)).NotTo(Succeed())
		g.Expect(threads.Freeze(parent.Process.Pid)).To(Succeed())
		g.Expect(threads.Signal(child, syscall.SIGKILL)).To(Succeed())
		g.Eventually(threads.Ended, time.Minute, time.Millisecond).WithArguments(child).Should(Succeed())
		g.Expect(threads.Signal(child, 0)).To(Succeed(), "it must still be there, as a zombie")
		g.Expect(threads.Signal(parent.Process.Pid, syscall.SIGCONT)).To(Succeed())
	}
}
