package status

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	note(fmt.Sprintf("Restore (%s)", p.Restore.Phase), p.Restore.Message)
}
