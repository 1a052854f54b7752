package backup

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/schedule"
)

const (
	defaultKeep = 7
	// retryAfter is the time between tries of a scheduled backup, unless its next turn comes sooner.
	retryAfter = 5 * time.Minute
)

// Keep is how many scheduled backups stay.
func Keep(spec v1alpha1.Backups) int { return int(cmp.Or(spec.Keep, defaultKeep)) }

// Plan is a plane's backups at one moment. Its methods are pure.
type Plan struct {
	Plane *plane.Plane
	// Request is the value of the annotation.
	Request string
	Now     time.Time
}

func (p Plan) state() *record.Backups { return &p.Plane.Record.Backups }

func (p Plan) stamp() time.Time { return p.Now.UTC().Truncate(time.Second) }

// schedule is false without one. The spec has been checked.
func (p Plan) schedule() (schedule.Schedule, bool) {
	s, err := schedule.Parse(p.state().Schedule, p.Plane.Namespace+"/"+p.Plane.Name)
	return s, err == nil
}

// Follow takes up the spec's schedule. One that is new counts from now, unless the former has a failure
// to make up for. So does any after the clock was set back.
func (p Plan) Follow() {
	b, wanted := p.state(), p.Plane.Spec.Backups.Schedule
	switch {
	case wanted == "":
		b.Met, b.Missed = time.Time{}, time.Time{}
	case b.Schedule != wanted && b.Missed.IsZero() || b.Met.After(p.Now) || b.Missed.After(p.Now):
		b.Met, b.Missed = p.stamp(), time.Time{}
	}
	b.Schedule = wanted
}

// Wake is when Next or Status may change by the clock alone, or zero.
func (p Plan) Wake() time.Time {
	if s, ok := p.schedule(); ok {
		times := []time.Time{p.nextTry(s), s.Next(p.state().Met).Add(s.Grace)}
		if times = slices.DeleteFunc(times, func(t time.Time) bool { return !t.After(p.Now) }); len(times) > 0 {
			return slices.MinFunc(times, time.Time.Compare)
		}
	}
	return time.Time{}
}

func (p Plan) nextTry(s schedule.Schedule) time.Time {
	if missed := p.state().Missed; !missed.IsZero() {
		return slices.MinFunc([]time.Time{missed.Add(retryAfter), s.Next(missed)}, time.Time.Compare)
	}
	return s.Next(p.state().Met)
}

func (p Plan) asked() bool {
	return p.Request != "" && record.Request(p.Request) != p.state().Answer.Request
}

// Due reports whether a backup is wanted that has not begun.
func (p Plan) Due() bool {
	s, scheduled := p.schedule()
	return p.state().Running == nil && (p.asked() || scheduled && !p.Plane.Record.Hibernated && !p.Now.Before(p.nextTry(s)))
}

// Ready reports whether one is Due, and nothing in the plane stands against it.
func (p Plan) Ready() bool { return p.Due() && Obstacle(p.Plane.Record) == "" }

// Begin puts the order for a backup that is Ready into the record, or refuses its request. reachable
// says why the runtime cannot write to a location, if it cannot.
func (p Plan) Begin(reachable func(location.Location) error) {
	b, spec := p.state(), p.Plane.Spec.Backups
	run := &record.BackupRun{ID: rand.Text(), Since: p.stamp(), Settings: spec.BackupSettings, Keep: Keep(spec)}
	var err error
	if p.asked() {
		b.Answer, run.Keep = v1alpha1.RequestStatus{Request: record.Request(p.Request), Phase: v1alpha1.RequestRunning}, 0
		run.Settings, err = parseRequest(p.Request, spec.BackupSettings)
	}
	if to, unparsed := location.Parse(run.Settings.To); err == nil && unparsed == nil {
		err = reachable(to)
	}
	if b.Running = run; err != nil {
		End(b, nil, err, p.Now)
	}
}

func parseRequest(text string, spec v1alpha1.BackupSettings) (v1alpha1.BackupSettings, error) {
	var request v1alpha1.BackupRequest
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		if err := yaml.UnmarshalStrict([]byte(text), &request); err != nil {
			return spec, fmt.Errorf("the annotation %s is not a request: %w", v1alpha1.BackupRequestAnnotation, err)
		}
	}
	return Complete(request.BackupSettings, spec)
}

// Complete returns what was asked for, with the spec's settings wherever that is silent.
func Complete(asked, spec v1alpha1.BackupSettings) (v1alpha1.BackupSettings, error) {
	// Whoever chose to keep one place in the clear did not choose that for another.
	if len(asked.Recipients) == 0 && !asked.Unencrypted {
		asked.Recipients, asked.Unencrypted = spec.Recipients, spec.Unencrypted && asked.To == ""
	}
	asked.To, asked.IncludeMemory = cmp.Or(asked.To, spec.To), asked.IncludeMemory || spec.IncludeMemory
	asked.SecretName = cmp.Or(asked.SecretName, spec.SecretName)
	return asked, plane.CheckBackupSettings(nil, asked).ToAggregate()
}

// End records how the running backup has ended.
func End(b *record.Backups, outcome *v1alpha1.BackupOutcome, failure error, now time.Time) {
	run, now := b.Running, now.UTC().Truncate(time.Second)
	answer := v1alpha1.RequestStatus{Request: b.Answer.Request, Phase: v1alpha1.RequestFailed}
	if b.Running = nil; failure == nil {
		b.Success, b.Failure = outcome, nil
		answer.Phase, answer.Message = v1alpha1.RequestSucceeded, outcome.URL
	} else {
		answer.Message = failure.Error()
		b.Failure = &v1alpha1.BackupOutcome{Time: metav1.NewTime(now), Message: answer.Message}
	}
	switch {
	case run.Keep == 0:
		b.Answer = answer
	case failure == nil:
		b.Met, b.Missed = run.Since, time.Time{}
	default:
		b.Missed = now
	}
}
