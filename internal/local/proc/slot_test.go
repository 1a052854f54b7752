package proc

import (
	"bufio"
	"os/exec"
	"path/filepath"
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
