package recorder

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/changelog"
)

// StatusPath is where a recorder in a pod tells its Status.
const StatusPath = "/recorder"

const maxSpansShown = 10

// Status is how far a recorder has come.
type Status struct {
	URL string `json:"url,omitempty"`
	// Restorable has the latest spans that are in the store.
	Restorable []archive.Span `json:"restorable,omitempty"`
	Problem    string         `json:"problem,omitempty"`
}

// activity is what can have a problem. The first that has one is reported.
type activity int

const (
	uploading activity = iota
	recording
	marking
	anchoring
	pruning
	activities
)

// tracker gathers a Status from the recorder's goroutines.
type tracker struct {
	report func(Status)
	log    *slog.Logger

	mu       sync.Mutex
	stored   changelog.Timeline
	problems map[activity]string
}

func (t *tracker) update(change func(*changelog.Timeline)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.stored)
	t.publish()
}

// note takes nil for an activity that has gone well.
func (t *tracker) note(a activity, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var problem string
	if err != nil {
		problem = fmt.Sprintf("%.500s", err)
	}
	if problem == t.problems[a] {
		return
	}
	if routine := errors.Is(err, errFenced) || errors.Is(err, errAnchoring); err != nil && !routine && t.problems[a] == "" {
		t.log.Warn("continuous backup is held up", "cause", err)
	}
	t.problems[a] = problem
	t.publish()
}

// horizon is the time before which no segment is of use, or zero.
func (t *tracker) horizon() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.stored.Bases) == 0 {
		return time.Time{}
	}
	return t.stored.Bases[0].Manifest.Time.Add(-2 * changelog.ClockSlack)
}

// publish needs mu.
func (t *tracker) publish() {
	spans := archive.InSeconds(t.stored.Restorable())
	s := Status{Restorable: spans[max(0, len(spans)-maxSpansShown):]}
	if len(spans) > 0 {
		s.URL = t.stored.Location.String()
	}
	for a := range activities {
		if s.Problem == "" {
			s.Problem = t.problems[a]
		}
	}
	t.report(s)
}
