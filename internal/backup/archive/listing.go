package archive

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Listing is what `shardplane backup list` says.
type Listing struct {
	Backups []Listed `json:"backups"`
	// Continuous has an entry for each plane whose changes are stored.
	Continuous []ListedChanges `json:"continuous,omitempty"`
}

// ListedChanges says to which times a plane can be restored. If they cannot be read, it has only its URL and its Problem.
type ListedChanges struct {
	URL        string `json:"url"`
	Problem    string `json:"problem,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
	Restorable []Span `json:"restorable"`
}

// Span is a stretch of time, with both its ends.
type Span struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
}

// InSeconds returns the whole seconds within each span that has any, which is how people write times.
func InSeconds(spans []Span) []Span {
	whole := []Span{}
	for _, s := range spans {
		if s = (Span{s.From.Add(time.Second - 1).Truncate(time.Second), s.Until.Truncate(time.Second)}); !s.Until.Before(s.From) {
			whole = append(whole, s)
		}
	}
	return whole
}

// Listed is one backup. Without a manifest it has only its URL and its Problem.
type Listed struct {
	URL       string    `json:"url"`
	Complete  bool      `json:"complete"`
	Problem   string    `json:"problem,omitempty"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name,omitempty"`
	Time      time.Time `json:"time,omitzero"`
	Bytes     int64     `json:"bytes,omitempty"`
	// Shards are those that it has a snapshot of, and LeftOut the kinds of the others.
	Shards    []string `json:"shards,omitempty"`
	LeftOut   []string `json:"leftOut,omitempty"`
	Scheduled bool     `json:"scheduled"`
	Anchor    bool     `json:"anchor,omitempty"`
	Encrypted bool     `json:"encrypted"`
}

// ListingOf describes entries.
func ListingOf(entries []Entry) Listing {
	listing := Listing{Backups: []Listed{}}
	for _, e := range entries {
		l := Listed{URL: e.Location.String(), Complete: e.Problem == "", Problem: e.Problem}
		if m := e.Manifest; m != nil {
			l.Namespace, l.Name, l.Time, l.Bytes, l.Scheduled, l.Encrypted = m.Plane.Namespace, m.Plane.Name, m.Time, m.Bytes(), m.Scheduled, m.Encrypted
			l.LeftOut, l.Anchor = m.LeftOut(), m.Anchor
			for _, s := range m.Shards {
				if s.Snapshot != nil {
					l.Shards = append(l.Shards, s.Name)
				}
			}
		}
		listing.Backups = append(listing.Backups, l)
	}
	return listing
}

// Lines returns a table whose cells tabs part, and then what is wrong with any backup.
func (l Listing) Lines() []string {
	lines, problems := []string{"TIME\tSIZE\tSHARDS\tSTATE\tURL"}, []string{}
	for _, b := range l.Backups {
		if !b.Complete {
			lines, problems = append(lines, "-\t-\t-\tincomplete\t"+b.URL), append(problems, b.URL+": "+b.Problem)
			continue
		}
		state := "unencrypted"
		if b.Encrypted {
			state = "encrypted"
		}
		if b.Scheduled {
			state += ", scheduled"
		} else if b.Anchor {
			state += ", anchor"
		}
		lines = append(lines, strings.Join([]string{b.Time.Format(time.RFC3339), humanize.IBytes(uint64(b.Bytes)), strings.Join(b.Shards, ","), state, b.URL}, "\t"))
	}
	return append(lines, problems...)
}

// ChangeLines is Lines for the times that can be restored.
func (l Listing) ChangeLines() []string {
	lines, problems := []string{"RESTORABLE FROM\tUNTIL\tURL"}, []string{}
	for _, c := range l.Continuous {
		for _, s := range c.Restorable {
			lines = append(lines, strings.Join([]string{s.From.Format(time.RFC3339), s.Until.Format(time.RFC3339), c.URL}, "\t"))
		}
		if c.Problem != "" {
			problems = append(problems, c.URL+": "+c.Problem)
		}
	}
	return append(lines, problems...)
}
