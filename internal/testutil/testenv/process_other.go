//go:build !linux

package testenv

import "syscall"

// dieWithParent asks for nothing, as only Linux ties a child's life to its parent's.
func dieWithParent() *syscall.SysProcAttr { return nil }
