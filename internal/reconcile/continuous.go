package reconcile

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/recorder"
	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/plane/runbook"
)

const (
	recordingJob = "recording"
	// lagGrace outlasts a restart of the recorder.
	lagGrace = time.Minute
)

// recording is what has been heard from a plane's recorder. It is another only when status is to change.
type recording struct {
	status  v1alpha1.ContinuousBackupStatus
	lagging bool
	// stored is the latest time that is known to be restorable, or else when the recorder was first asked. Only the job uses it.
	stored time.Time
}

// noteRecording keeps asking the recorder, and puts its word into the facts.
func (p *Pass) noteRecording() {
	spec, shown := p.HCP.Spec.Backups, p.HCP.Status.Backups.Continuous
	if !recorder.Wanted(&p.HCP.Spec, p.Record) {
		p.recordings.Stop(p.HCP.Namespace)
		if spec.Continuous != nil && shown != nil {
			p.Facts.Backups.Status.Continuous = &v1alpha1.ContinuousBackupStatus{URL: shown.URL, Restorable: ended(shown.Restorable, p.Now)}
		}
		return
	}
	first, runtime, pace := recording{status: *cmp.Or(shown, &v1alpha1.ContinuousBackupStatus{})}, p.runtime, p.Pace
	first.lagging = meta.IsStatusConditionTrue(p.HCP.Status.Conditions, v1alpha1.ConditionBackupLagging)
	p.recordings.Keep(p.key(recordingJob), p.HCP.Generation, func(ctx context.Context, previous *recording) (*recording, time.Duration) {
		previous = cmp.Or(previous, &first)
		heard, err := runtime.Recorder(ctx)
		if err != nil {
			heard = recorder.Status{Problem: "the recorder does not answer: " + err.Error()}
		}
		next := previous.after(heard, recorder.Interval(spec.Continuous), time.Now())
		if previous.stored = next.stored; equality.Semantic.DeepEqual(next.status, previous.status) && next.lagging == previous.lagging {
			next = previous
		}
		if !next.lagging && !keepsUp(next.status.Restorable) {
			return next, max(pace.Changing, time.Second)
		}
		return next, failpoint.Period(Recheck)
	})
	now, _ := p.recordings.Result(p.key(recordingJob))
	now = cmp.Or(now, &first)
	p.Facts.Backups.Status.Continuous, p.Facts.Backups.Lagging = now.status.DeepCopy(), now.condition()
}

// after is pure. Its status stays the same while the recorder keeps up, so that an idle plane causes no write.
func (r *recording) after(heard recorder.Status, interval time.Duration, now time.Time) *recording {
	next := &recording{status: r.status, lagging: r.lagging, stored: cmp.Or(r.stored, now)}
	if last := len(heard.Restorable) - 1; last >= 0 {
		next.status, next.stored = v1alpha1.ContinuousBackupStatus{URL: heard.URL}, heard.Restorable[last].Until
		for _, s := range heard.Restorable {
			next.status.Restorable = append(next.status.Restorable, v1alpha1.TimeSpan{From: metav1.NewTime(s.From), Until: new(metav1.NewTime(s.Until))})
		}
		if now.Sub(next.stored) <= interval+Recheck {
			next.status.Restorable[last].Until, next.lagging = nil, false
			return next
		}
	}
	behind := now.Sub(next.stored) - interval
	if behind > Recheck {
		next.status.Restorable = ended(next.status.Restorable, next.stored)
	}
	next.status.Message, next.lagging = cmp.Or(heard.Problem, "the recorder has yet to store the latest changes"), r.lagging || behind > lagGrace
	return next
}

func keepsUp(spans []v1alpha1.TimeSpan) bool {
	return len(spans) > 0 && spans[len(spans)-1].Until == nil
}

// ended gives the last span an end, unless it has one.
func ended(spans []v1alpha1.TimeSpan, at time.Time) []v1alpha1.TimeSpan {
	if spans = slices.Clone(spans); keepsUp(spans) {
		spans[len(spans)-1].Until = new(metav1.NewTime(at).Rfc3339Copy())
	}
	return spans
}

func (r *recording) condition() *metav1.Condition {
	c := &metav1.Condition{Type: v1alpha1.ConditionBackupLagging, Status: metav1.ConditionFalse, Reason: "AsExpected", Message: "changes are being stored"}
	if r.lagging {
		c.Status, c.Reason = metav1.ConditionTrue, v1alpha1.ConditionBackupLagging
		c.Message = runbook.Link(c.Reason, "the latest changes cannot be restored: "+r.status.Message)
	}
	return c
}
