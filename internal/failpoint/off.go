//go:build !failpoints

package failpoint

import "time"

// Period is d in a release.
func Period(d time.Duration) time.Duration { return d }

// RenewAlways is false in a release.
func RenewAlways() bool { return false }

// Reach does nothing in a release.
func Reach(string) {}
