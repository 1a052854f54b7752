//go:build !failpoints

// Package failpoint lets a test freeze a process at a named point. Only the program that tests build has any.
package failpoint

// Reach does nothing in a release.
func Reach(string) {}
