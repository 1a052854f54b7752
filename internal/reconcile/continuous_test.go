package reconcile

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/recorder"
)

func TestTheStatusOfContinuousBackupChangesOnlyWhenItLags(t *testing.T) {
	g, began := NewWithT(t), time.Date(2030, 1, 31, 8, 0, 0, 0, time.UTC)
	at := func(seconds int) time.Time { return began.Add(time.Duration(seconds) * time.Second) }
	stored := func(until int) recorder.Status {
		return recorder.Status{Restorable: []archive.Span{{From: began, Until: at(until)}}}
	}
	const interval = 10 * time.Second
	first := new(recording).after(stored(5), interval, at(10))
	r := first.after(stored(95), interval, at(100))
	g.Expect(r.status).To(And(Equal(first.status), HaveField("Restorable", ConsistOf(HaveField("Until", BeNil())))))

	silent := recorder.Status{Problem: "it does not answer"}
	r = r.after(silent, interval, at(130))
	g.Expect(r.status).To(And(HaveField("Restorable", ConsistOf(HaveField("Until.Time", at(95)))), HaveField("Message", silent.Problem)))
	g.Expect(r.lagging).To(BeFalse(), "a restart pages nobody")
	r = r.after(silent, interval, at(170))
	g.Expect(r.condition().Message).To(ContainSubstring(silent.Problem))
	g.Expect(r.after(stored(175), interval, at(180))).To(Equal(&recording{status: first.status, stored: at(175)}))

	never := new(recording).after(silent, interval, began)
	g.Expect(never.after(silent, interval, at(71)).lagging).To(BeTrue(), "one that never starts lags too")
}
