package record

import (
	"fmt"
	"strings"
	"time"
)

const latest = "latest"

// RestoreTime is one to restore to. The zero value is the latest that is stored.
type RestoreTime struct{ time.Time }

// ParseRestoreTime reads what users write.
func ParseRestoreTime(text string) (RestoreTime, error) {
	if text == latest {
		return RestoreTime{}, nil
	}
	at, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "T", 1)) // as `date --rfc-3339` writes it
	if err != nil || at.IsZero() {
		return RestoreTime{}, fmt.Errorf("%.64q is not an RFC 3339 time; write one such as 2030-01-31T08:00:00Z, or %s", text, latest)
	}
	return RestoreTime{at.UTC()}, nil
}

// Latest reports whether it stands for all that is stored.
func (t RestoreTime) Latest() bool { return t.IsZero() }

func (t RestoreTime) String() string {
	if t.Latest() {
		return latest
	}
	return t.Format(time.RFC3339Nano)
}

// Pin is the snapshot and the segments that a restore to a time has chosen. The store may have more by the time that it reads them again.
type Pin struct {
	// Base is the digest of the snapshot's manifest.
	Base  string `json:"base"`
	First int64  `json:"first"`
	Last  int64  `json:"last"`
}
