package move

import (
	"cmp"
	"time"

	"github.com/shardplane/shardplane/internal/plane/record"
)

// What is assumed of a plane that has yet to show it. docs/internals/moves.md says where these figures come from.
const (
	processOverhead = 4 * time.Second
	podOverhead     = 30 * time.Second
	workPerSecond   = 35 << 20
	// restartTime is that of an apiserver.
	restartTime = 15 * time.Second
)

const (
	// keyWork is the number of bytes that take as long as the handling of a key.
	keyWork = 1 << 10
	// snapshotShare is how much quicker a byte of a snapshot is, which is only read.
	snapshotShare = 8
	// smallWork takes too little time to tell a rate by.
	smallWork = 64 << 20
)

// work is the size of the move, in bytes that take the same time.
func (p Proposal) work() int64 {
	return p.bytes() + keyWork*p.Keys() + p.snapshots/snapshotShare
}

func (p Proposal) bytes() (bytes int64) {
	for _, t := range p.Transfers {
		bytes += t.Bytes
	}
	return bytes
}

// estimate is the time from a move's first phase to its end.
func estimate(pace record.Pace, work int64, local bool) time.Duration {
	overhead := podOverhead
	if local {
		overhead = processOverhead
	}
	return cmp.Or(pace.Overhead, overhead) + seconds(work, cmp.Or(pace.WorkPerSecond, workPerSecond))
}

func seconds(amount, perSecond int64) time.Duration {
	return time.Duration(float64(amount) / float64(perSecond) * float64(time.Second))
}

// learn returns the pace after a move that took a time. A small one shows the overhead, and a large one the rate.
func learn(pace record.Pace, work int64, took time.Duration, local bool) record.Pace {
	if work < smallWork {
		pace.Overhead = max(took-seconds(work, cmp.Or(pace.WorkPerSecond, workPerSecond)), took/2).Round(100 * time.Millisecond)
	} else {
		pace.WorkPerSecond = int64(float64(work) / max(took-estimate(pace, 0, local), took/2).Seconds())
	}
	return pace
}
