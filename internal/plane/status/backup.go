package status

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// RestoreStep names how far a restore has come as a step to show to people.
func RestoreStep(s v1alpha1.RestoreStatus) string {
	doing, _, _ := strings.Cut(s.Message, "; ")
	return "Restoring: " + doing
}

func (p Plane) noteBackups(note func(topic, text string), now time.Time) {
	if c := meta.FindStatusCondition(p.Conditions, v1alpha1.ConditionBackupOverdue); c != nil && c.Status == metav1.ConditionTrue {
		note("Backup overdue", c.Message)
	}
	b := p.Backups
	if last := b.LastSuccess; last != nil {
		note("Last backup", strings.TrimSuffix(fmt.Sprintf("%s, %s, %s; %s", humanize.RelTime(last.Time.Time, now, "ago", "ahead"), size(last.Bytes), last.URL, last.Message), "; "))
		note("Not in that backup", last.LeftOut)
	}
	if last := b.LastFailure; last != nil {
		note("Backup failed "+humanize.RelTime(last.Time.Time, now, "ago", "ahead"), last.Message)
	}
	if note("Backup", b.Message); b.DueTime != nil && b.DueTime.After(now) {
		note("Next backup", b.DueTime.UTC().Format("2006-01-02 15:04:05 MST"))
	}
	if c := b.Continuous; c != nil {
		var spans []string
		for _, s := range c.Restorable {
			spans = append(spans, describeSpan(s))
		}
		note("Restorable", strings.Join(spans, ", "))
		note("Continuous backup", c.Message)
	}
	note(fmt.Sprintf("Restore (%s)", p.Restore.Phase), p.Restore.Message)
}

func describeSpan(s v1alpha1.TimeSpan) string {
	until := "now"
	if s.Until != nil {
		until = s.Until.UTC().Format(time.RFC3339)
	}
	return s.From.UTC().Format(time.RFC3339) + " to " + until
}

// describeReach says how far back the spans go, for a column. It counts those beyond the first, as each follows a gap.
func describeReach(spans []v1alpha1.TimeSpan, now time.Time) string {
	if len(spans) == 0 {
		return blank
	}
	ago := func(t metav1.Time) string { return duration.HumanDuration(now.Sub(t.Time)) }
	text := ago(spans[0].From) + "..now"
	if until := spans[len(spans)-1].Until; until != nil {
		text = ago(spans[0].From) + ".." + ago(*until)
	}
	if len(spans) > 1 {
		text += fmt.Sprintf(",gaps:%d", len(spans)-1)
	}
	return text
}
