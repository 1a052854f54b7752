package jobs

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

var key = Key{Namespace: "ns", Name: "job"}

func TestRoundsRepeatAndWakeOnlyOnChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		var rounds, wakes int
		r := NewRunner[string, int](t.Context(), Options{Wake: func(string) { wakes++ }})
		r.Keep(key, "", func(_ context.Context, previous int) (int, time.Duration) {
			rounds++
			return min(previous+1, 2), time.Minute
		})
		time.Sleep(10 * time.Minute)
		r.Stop(key.Namespace)
		synctest.Wait()
		g.Expect(rounds).To(BeNumerically("~", 10, 1))
		g.Expect(wakes).To(Equal(2))

		before := rounds
		time.Sleep(time.Hour)
		g.Expect(rounds).To(Equal(before))
	})
}

func TestTriggersDuringARoundMakeOneMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		var ran []string
		r := NewRunner[string, string](t.Context(), Options{Wake: func(string) {}})
		for _, trigger := range []string{"a", "a", "b", "c"} {
			r.Keep(key, trigger, func(context.Context, string) (string, time.Duration) {
				ran = append(ran, trigger)
				time.Sleep(time.Minute)
				return trigger, 0
			})
			synctest.Wait()
		}
		_, done := r.Result(key)
		g.Expect(done).To(BeFalse(), "Keep does not wait")
		time.Sleep(time.Hour)
		g.Expect(ran).To(Equal([]string{"a", "c"}))
		result, _ := r.Result(key)
		g.Expect(result).To(Equal("c"))
	})
}

func TestAJobThatHasEndedIsNotHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, r := NewWithT(t), NewRunner[string, int](t.Context(), Options{Wake: func(string) {}})
		for _, trigger := range []string{"a", "a", "b"} {
			r.Keep(key, trigger, func(_ context.Context, rounds int) (int, time.Duration) { return rounds + 1, 0 })
			synctest.Wait()
			g.Expect(r.jobs[key.Namespace][key.Name].job).To(BeNil())
		}
		rounds, _ := r.Result(key)
		g.Expect(rounds).To(Equal(2))
	})
}

func TestStoppedRoundLeavesNoResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		woken := false
		r := NewRunner[string, string](t.Context(), Options{Wake: func(string) { woken = true }})
		r.Keep(key, "", func(ctx context.Context, _ string) (string, time.Duration) {
			<-ctx.Done()
			return "cancelled", time.Second
		})
		r.Stop(key.Namespace)
		synctest.Wait()
		_, done := r.Result(key)
		NewWithT(t).Expect(done || woken).To(BeFalse())
	})
}

func TestAnExpiredResultComesOnlyFromALaterRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, r := NewWithT(t), NewRunner[string, time.Time](t.Context(), Options{Wake: func(string) {}})
		job := func(context.Context, time.Time) (time.Time, time.Duration) {
			defer time.Sleep(time.Minute)
			return time.Now(), 0
		}
		r.Keep(key, "", job)
		time.Sleep(time.Second)
		expired := time.Now()
		r.Expire(key.Namespace)
		r.Keep(key, "", job)

		time.Sleep(time.Minute)
		_, done := r.Result(key)
		g.Expect(done).To(BeFalse())
		time.Sleep(time.Minute)
		began, _ := r.Result(key)
		g.Expect(began).To(BeTemporally(">", expired))
	})
}
