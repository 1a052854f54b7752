package move

import (
	"testing"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/record"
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
