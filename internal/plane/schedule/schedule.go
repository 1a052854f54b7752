// Package schedule says when a plane's backups are due. It is pure.
package schedule

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

const (
	// maxSpread is the most by which a plane is late, and also how long it then has before it is overdue.
	maxSpread = time.Hour
	// minEvery is about as long as the smallest backup takes in a cluster.
	minEvery = 10 * time.Second
)

// Schedule is one plane's.
type Schedule struct {
	slots  func(after time.Time) time.Time
	offset time.Duration
	// Grace is how long a backup may take to succeed.
	Grace time.Duration
}

// Parse reads a schedule for the plane of that name, which decides by how much it is late.
func Parse(text, plane string) (Schedule, error) {
	if strings.Contains(text, "TZ=") {
		return Schedule{}, errors.New("takes no time zone; write it in UTC")
	}
	parsed, err := cron.ParseStandard(strings.TrimSpace(text))
	if err != nil {
		return Schedule{}, fmt.Errorf("%w; write five cron fields such as \"0 2 * * *\", @daily, or \"@every 6h\"", err)
	}
	s := Schedule{slots: parsed.Next}
	if every, is := parsed.(cron.ConstantDelaySchedule); is {
		if every.Delay < minEvery {
			return Schedule{}, fmt.Errorf("is too often; write at least \"@every %s\"", minEvery)
		}
		// The library counts from whenever it is asked, which would put a fleet in step after an outage.
		s.slots = func(after time.Time) time.Time { return after.Truncate(every.Delay).Add(every.Delay) }
	}
	// The start of a leap year, so that the 29th of February is found.
	first := s.slots(time.Date(2028, 1, 1, 0, 0, 0, 0, time.UTC).Add(-time.Second))
	if first.IsZero() {
		return Schedule{}, errors.New("names a day that never comes; correct the day or the month")
	}
	s.Grace = min(s.slots(first).Sub(first), maxSpread)
	sum := sha256.Sum256([]byte(plane))
	s.offset = time.Duration(binary.BigEndian.Uint32(sum[:])) % (s.Grace / time.Second) * time.Second
	return s, nil
}

// Next returns the plane's first turn after a time.
func (s Schedule) Next(after time.Time) time.Time {
	return s.slots(after.UTC().Add(-s.offset)).Add(s.offset)
}
