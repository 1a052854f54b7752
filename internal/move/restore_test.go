package move

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func TestARestoreCommitsOnlyOnceItServesAndIsNeverUndoneAfter(t *testing.T) {
	since := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		in                 v1alpha1.MovePhase
		withdrawn, awaited string
		age                time.Duration
		want               v1alpha1.MovePhase
		fails              bool
	}{
		{in: v1alpha1.MovePreparing, awaited: "members", age: 59 * time.Minute, want: v1alpha1.MovePreparing},
		{in: v1alpha1.MovePreparing, awaited: "members", age: 61 * time.Minute, want: v1alpha1.MoveRetiring, fails: true},
		{in: v1alpha1.MovePreparing, withdrawn: "paused", want: v1alpha1.MoveRetiring, fails: true},
		{in: v1alpha1.MovePreparing, want: v1alpha1.MoveSwitching},
		{in: v1alpha1.MoveSwitching, awaited: "apiserver", age: 9 * time.Minute, want: v1alpha1.MoveSwitching},
		{in: v1alpha1.MoveSwitching, awaited: "apiserver", age: 11 * time.Minute, want: v1alpha1.MoveGivingUp, fails: true},
		{in: v1alpha1.MoveSwitching, withdrawn: "paused", want: v1alpha1.MoveGivingUp, fails: true},
		{in: v1alpha1.MoveSwitching, want: v1alpha1.MoveFinishing},
		{in: v1alpha1.MoveFinishing, withdrawn: "paused", awaited: "old apiserver", age: 99 * time.Hour, want: v1alpha1.MoveFinishing},
		{in: v1alpha1.MoveFinishing, withdrawn: "paused", want: v1alpha1.MoveRetiring},
		{in: v1alpha1.MoveGivingUp, awaited: "new apiserver", age: 99 * time.Hour, want: v1alpha1.MoveGivingUp},
	} {
		d := decideRestore(&record.Move{Phase: c.in, Since: since, Restore: true}, c.withdrawn, c.awaited, since.Add(c.age))
		if d.phase != c.want || (d.failure != "") != c.fails {
			t.Errorf("%+v led to %+v", c, d)
		}
	}
}

// lingering is a runtime whose new apiservers are ready, and whose dismissed ones never end.
type lingering struct {
	Host
	rec *record.Record
}

func (lingering) Unready(context.Context, int) (string, error) { return "", nil }
func (lingering) StopServers(context.Context) (string, error)  { return "a pod", nil }

func (h lingering) Update(_ context.Context, change func(*record.Record)) error {
	change(h.rec)
	return nil
}

func TestARestoreHoldsTheControllersOverItsCommit(t *testing.T) {
	for _, paused := range []string{"never", "before the commit", "after the commit"} {
		t.Run("paused "+paused, func(t *testing.T) {
			g, p := NewWithT(t), testshard.Plane(t, "{}")
			rec := p.Record
			rec.Restore = record.NewRestoreInPlace("request", v1alpha1.Restore{}, p.DesiredSpec, time.Now())
			rec.TakeOrigin(&record.Origin{}, p.DesiredSpec, time.Now())
			rec.Move.Enter(v1alpha1.MoveSwitching, time.Now())
			advance := func(halted bool) {
				for range 3 {
					if halted {
						g.Expect(Halt(t.Context(), rec, "it was paused", lingering{rec: rec})).To(Succeed())
					} else {
						g.Expect(Advance(t.Context(), p, 1, lingering{rec: rec})).Error().To(Succeed())
					}
				}
			}
			advance(false)
			g.Expect(rec.Move).To(And(HaveField("Committed", false), HaveField("Controllers", record.ControllersStopping)))

			rec.NoteControllersStopped()
			early := paused == "before the commit"
			advance(early)
			g.Expect(rec.Move.Committed).To(Equal(!early))
			g.Expect(rec.HoldsControllers()).To(Equal(!early))

			rec.Move.Since = rec.Move.Since.Add(-dismissLimit)
			advance(paused != "never")
			g.Expect(rec.HoldsControllers()).To(BeFalse())
		})
	}
}
