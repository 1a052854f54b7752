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

// Period is the time between two rounds of routine work: SHARDPLANE_PERIOD if that is set, else d.
func Period(d time.Duration) time.Duration { return cmp.Or(period, d) }

// Compressed reports whether what is due once in months is to be done in every round.
func Compressed() bool { return period != 0 }

// Reach freezes the process if the directory SHARDPLANE_FAILPOINTS has a file of that name, which
// it renames to NAME.reached. If the file holds a duration, only the caller waits, for that long.
func Reach(name string) {
	dir := os.Getenv("SHARDPLANE_FAILPOINTS")
	if file := filepath.Join(dir, name); dir != "" && os.Rename(file, file+".reached") == nil {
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
