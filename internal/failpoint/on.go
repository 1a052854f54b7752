//go:build failpoints

package failpoint

import (
	"cmp"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

var period, _ = time.ParseDuration(os.Getenv("SHARDPLANE_PERIOD"))

// Period is the time between two rounds of routine work: d, but at most SHARDPLANE_PERIOD.
func Period(d time.Duration) time.Duration { return min(d, cmp.Or(period, d)) }

// RenewAlways reports whether SHARDPLANE_RENEW_ALWAYS makes every certificate due.
func RenewAlways() bool { return os.Getenv("SHARDPLANE_RENEW_ALWAYS") != "" }

// Reach freezes the process if the directory SHARDPLANE_FAILPOINTS has a file of that name, which
// it renames to NAME.reached. If the file holds a duration, only the caller waits, for that long.
// A pod takes no such variable, so the default is its scratch volume.
func Reach(name string) {
	dir := cmp.Or(os.Getenv("SHARDPLANE_FAILPOINTS"), "/scratch")
	if file := filepath.Join(dir, name); os.Rename(file, file+".reached") == nil {
		text, _ := os.ReadFile(file + ".reached") // most are empty
		if delay, err := time.ParseDuration(string(text)); err == nil {
			time.Sleep(delay)
			return
		}
		resumed := make(chan os.Signal, 1)
		signal.Notify(resumed, syscall.SIGCONT)
		defer signal.Stop(resumed)
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		<-resumed // this thread may run on for a moment after the signal
	}
}
