package backup_test

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

var noon = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)

// daily returns the plan of a plane that runs, and its first turn.
func daily(t *testing.T) (backup.Plan, time.Time) {
	t.Helper()
	plan := backup.Plan{Plane: testshard.Plane(t, "backups: {to: 's3://bucket/p', unencrypted: true, schedule: '@daily'}"), Now: noon}
	plan.Plane.Record.Shards[0].Phase = record.Formed
	plan.Follow()
	return plan, plan.Status().DueTime.Time
}

func anywhere(location.Location) error { return nil }

func finish(plan backup.Plan, failure error) {
	backup.End(&plan.Plane.Record.Backups, &v1alpha1.BackupOutcome{URL: "s3://bucket/p/x", Time: metav1.NewTime(plan.Now)}, failure, plan.Now)
}

func TestAScheduleIsRetriedUntilItIsMet(t *testing.T) {
	g := NewWithT(t)
	plan, turn := daily(t)
	g.Expect(plan.Due()).To(BeFalse())
	g.Expect(plan.Wake()).To(Equal(turn))

	plan.Now = turn
	g.Expect(plan.Ready()).To(BeTrue())
	plan.Begin(anywhere)
	g.Expect(plan.Plane.Record.Backups.Running.Keep).To(Equal(7))
	finish(plan, errors.New("the store is away"))
	g.Expect(plan.Due()).To(BeFalse())
	g.Expect(plan.Wake()).To(Equal(turn.Add(5 * time.Minute)))
	g.Expect(plan.Overdue().Status).To(Equal(metav1.ConditionFalse))

	plan.Now = turn.Add(time.Hour)
	g.Expect(plan.Overdue()).To(And(HaveField("Status", metav1.ConditionTrue), HaveField("Message", ContainSubstring("the store is away"))))

	plan.Now = turn.AddDate(0, 0, 3).Add(time.Minute)
	plan.Begin(anywhere)
	finish(plan, nil)
	g.Expect(plan.Overdue().Status).To(Equal(metav1.ConditionFalse))
	g.Expect(plan.Status().LastFailure).To(BeNil())
	g.Expect(plan.Due()).To(BeFalse(), "the turns that were missed yield one backup")
	g.Expect(plan.Wake()).To(Equal(turn.AddDate(0, 0, 4)))
}

func TestAnEditedScheduleIsNotOverdueAtOnce(t *testing.T) {
	plan, _ := daily(t)
	plan.Now, plan.Plane.Spec.Backups.Schedule = noon.Add(6*time.Hour), "@hourly"
	plan.Follow()
	NewWithT(t).Expect(plan.Overdue().Status).To(Equal(metav1.ConditionFalse))
}

func TestAClockThatIsSetBackDoesNotEndTheSchedule(t *testing.T) {
	plan, turn := daily(t)
	plan.Now = noon.AddDate(-1, 0, 0)
	plan.Follow()
	NewWithT(t).Expect(plan.Wake()).To(Equal(turn.AddDate(-1, 0, 0)))
}

func TestABackupWaitsForAMoveAndSaysSo(t *testing.T) {
	g := NewWithT(t)
	plan, turn := daily(t)
	plan.Now, plan.Plane.Record.Move = turn.Add(time.Hour), &record.Move{}
	g.Expect(plan.Ready()).To(BeFalse())
	g.Expect(plan.Overdue().Message).To(ContainSubstring("waits for the move"))
	plan.Plane.Record.Move.Phase = v1alpha1.MoveRetiring
	g.Expect(plan.Ready()).To(BeTrue(), "what is left to delete may stay for days")
}

func TestARequestIsAnsweredOnceAndPrunesNothing(t *testing.T) {
	g := NewWithT(t)
	plan, turn := daily(t)
	plan.Request = "1"
	g.Expect(plan.Status().Request.Phase).To(Equal(v1alpha1.RequestRunning))
	plan.Begin(anywhere)
	g.Expect(plan.Plane.Record.Backups.Running).To(And(HaveField("Keep", 0), HaveField("Settings.To", "s3://bucket/p")))
	finish(plan, nil)
	g.Expect(*plan.Status().Request).To(Equal(v1alpha1.RequestStatus{Request: "1", Phase: v1alpha1.RequestSucceeded, Message: "s3://bucket/p/x"}))
	g.Expect(plan.Due()).To(BeFalse())
	g.Expect(plan.Wake()).To(Equal(turn))
}

func TestBadRequestsAreRefused(t *testing.T) {
	for request, want := range map[string]string{
		`{"to": "s3://elsewhere"}`:                           "recipients: Required",
		`{"too": "s3://b"}`:                                  "not a request",
		`{"recipients": ["age1x"]}`:                          "not an age public key",
		`{"secretName": "../x"}`:                             "no Secret's name",
		`{"to": "https://example.com", "unencrypted": true}`: "only read from",
	} {
		g := NewWithT(t)
		plan, _ := daily(t)
		plan.Request = request
		plan.Begin(anywhere)
		g.Expect(plan.Plane.Record.Backups.Running).To(BeNil())
		g.Expect(plan.Status().Request).To(And(HaveField("Phase", v1alpha1.RequestFailed), HaveField("Message", ContainSubstring(want))))
		g.Expect(plan.Due()).To(BeFalse())
	}
}
