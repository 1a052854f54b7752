package backup

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/runbook"
)

// Status describes the backups. It needs only the plane's names and record.
func (p Plan) Status() v1alpha1.BackupsStatus {
	b := p.state()
	status := v1alpha1.BackupsStatus{LastSuccess: b.Success, LastFailure: b.Failure}
	if s, ok := p.schedule(); ok {
		status.DueTime = new(metav1.NewTime(s.Next(b.Met)))
	}
	switch obstacle := Obstacle(p.Plane.Record); {
	case obstacle != "" && (p.Due() || b.Running != nil):
		status.Message = "a backup waits for " + obstacle
	case b.Running != nil:
		status.Message = "a backup is being taken"
	case p.Due():
		status.Message = "a backup waits for its turn"
	}
	if p.asked() {
		status.Request = &v1alpha1.RequestStatus{Request: record.Request(p.Request), Phase: v1alpha1.RequestRunning, Message: status.Message}
	} else if b.Answer.Request != "" {
		status.Request = new(b.Answer)
	}
	return status
}

// Overdue returns the condition of that name, or nil for a plane without a schedule.
func (p Plan) Overdue() *metav1.Condition {
	s, scheduled := p.schedule()
	if !scheduled {
		return nil
	}
	c := &metav1.Condition{Type: v1alpha1.ConditionBackupOverdue, Status: metav1.ConditionFalse, Reason: "AsExpected", Message: "the schedule is met"}
	if due, status := s.Next(p.state().Met), p.Status(); !p.Now.Before(due.Add(s.Grace)) && !p.Plane.Record.Hibernated {
		cause := cmp.Or(status.Message, "none could begin")
		if status.LastFailure != nil {
			cause = "the last try failed: " + status.LastFailure.Message
		}
		c.Status, c.Reason = metav1.ConditionTrue, v1alpha1.ConditionBackupOverdue
		c.Message = runbook.Link(c.Reason, fmt.Sprintf("a backup has been due since %s; %s", due.Format(time.RFC3339), cause))
	}
	return c
}
