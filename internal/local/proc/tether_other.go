//go:build !linux

package proc

import "os/exec"

// Tether does nothing here. An orphan keeps its Slot, through which it is found and stopped.
func Tether(*exec.Cmd) {}
