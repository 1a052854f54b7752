package reconcile

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/jobs"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

// recordKeeper is a Runtime that has nothing but a record.
type recordKeeper struct {
	Runtime
	rec *record.Record
}

func (k recordKeeper) Update(_ context.Context, change func(*record.Record) error) error {
	return change(k.rec)
}

func TestAFleetMovesOnlySoManyAtOnce(t *testing.T) {
	g, ctx, now := NewWithT(t), t.Context(), time.Now()
	sharded := &testshard.Spec(t, `etcd: {managed: {shards: [{name: a, replicas: 1, resources: [{resource: events}]}]}}`).Spec
	none := func(context.Context) (map[jobs.Key]time.Time, error) { return map[jobs.Key]time.Time{}, nil }
	fleet := &Reconciler{Options: Options{Moves: &jobs.Semaphore{Limit: 1, Recorded: none}}}
	planeIn := func(namespace string) moveTask {
		p := testshard.Plane(t, "{}")
		p.Namespace = namespace
		return moveTask{Reconciler: fleet, plane: p, runtime: recordKeeper{rec: p.Record.Copy()}}
	}
	first, second := planeIn("a"), planeIn("b")
	begin := func(rec *record.Record) { rec.BeginMove(sharded, now) }

	g.Expect(first.Update(ctx, begin)).To(Succeed())
	g.Expect(first.Update(ctx, begin)).To(MatchError(record.ErrStale), "that step has been taken")
	g.Expect(second.Update(ctx, begin)).To(MatchError(record.ErrStale))
	g.Expect(second.Busy(ctx)).To(ContainSubstring("--max-moves"))

	begin(first.plane.Record)
	g.Expect(first.Update(ctx, func(rec *record.Record) { rec.Move.Enter(v1alpha1.MoveGivingUp, now) })).To(Succeed())
	g.Expect(second.Busy(ctx)).To(BeEmpty())
	g.Expect(second.Update(ctx, begin)).To(Succeed())
}
