//go:build !failpoints

package failpoint

import "time"

// Period is d in a release.
func Period(d time.Duration) time.Duration { return d }

// Compressed is false in a release.
func Compressed() bool { return false }

// Reach does nothing in a release.
func Reach(string) {}
