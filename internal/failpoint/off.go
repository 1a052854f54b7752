//go:build !failpoints

package failpoint

// Reach does nothing in a release.
func Reach(string) {}
