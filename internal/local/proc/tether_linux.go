package proc

import (
	"os/exec"
	"syscall"
)

// Tether has the kernel kill cmd when the thread that starts it ends.
func Tether(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
