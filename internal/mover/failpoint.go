//go:build !failpoints

package mover

func failpoint(step) {}
