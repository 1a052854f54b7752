package proc

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

// This is how an orphan is found where the kernel does not end it with its supervisor.
func TestAProcessIsFoundAndStoppedThroughItsSlot(t *testing.T) {
	g := NewWithT(t)
	slot := Slot(filepath.Join(t.TempDir(), "stubborn.pid"))
	g.Expect(slot.Running()).To(BeFalse())

	cmd := exec.CommandContext(t.Context(), "sh", "-c", "trap '' TERM; echo deaf; exec sleep 600")
	out, err := cmd.StdoutPipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(slot.Start(cmd)).To(Succeed())
	g.Expect(bufio.NewReader(out).ReadString('\n')).To(Equal("deaf\n"))
	pid, running := slot.Holder()
	g.Expect(running).To(BeTrue())
	g.Expect(pid).To(Equal(cmd.Process.Pid))
	g.Expect(slot.Start(exec.Command("true"))).To(MatchError(ContainSubstring("still holds")))

	g.Expect(slot.Stop(t.Context(), 50*time.Millisecond)).To(Succeed())
	g.Expect(slot.Running()).To(BeFalse())
	g.Expect(cmd.Wait()).To(MatchError("signal: killed"))
}

// A holder in another container wrote a pid that names some other process here.
func TestAPidFromAnotherContainerIsNotSignalled(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has pid namespaces")
	}
	g := NewWithT(t)
	slot := Slot(filepath.Join(t.TempDir(), "contained.pid"))
	holder, stranger := exec.CommandContext(t.Context(), "sleep", "600"), exec.CommandContext(t.Context(), "cat")
	g.Expect(slot.Start(holder)).To(Succeed())
	t.Cleanup(func() { _ = holder.Wait() })
	input, err := stranger.StdinPipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(stranger.Start()).To(Succeed())
	g.Expect(os.WriteFile(string(slot), fmt.Appendln(nil, stranger.Process.Pid), 0o600)).To(Succeed())

	g.Expect(slot.Stop(t.Context(), 0)).To(MatchError(ContainSubstring("run this command where it was started")))
	g.Expect(input.Close()).To(Succeed())
	g.Expect(stranger.Wait()).To(Succeed())
}
