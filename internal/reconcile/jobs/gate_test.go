package jobs

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func TestAGateBoundsRoundsButNeitherSickNorUrgentOnesWaitLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		var begun atomic.Int32
		var urgent atomic.Bool
		gate := NewGate(2, time.Second, func(namespace string) bool { return namespace == "edited" && urgent.Load() })
		runner := NewRunner[string, int](t.Context(), Options{Wake: func(string) {}}).Behind(gate)
		hang := func(ctx context.Context, _ int) (int, time.Duration) {
			begun.Add(1)
			<-ctx.Done()
			return 0, 0
		}
		for i := range 6 {
			runner.Keep(Key{Namespace: fmt.Sprint(i)}, "", hang)
		}
		synctest.Wait()
		g.Expect(begun.Load()).To(BeEquivalentTo(2))

		edited := Key{Namespace: "edited"}
		runner.Keep(edited, "before", func(context.Context, int) (int, time.Duration) { return 1, 0 })
		synctest.Wait()
		urgent.Store(true)
		runner.Keep(edited, "after", func(context.Context, int) (int, time.Duration) { return 2, 0 })
		synctest.Wait()
		result, _ := runner.Result(edited)
		g.Expect(result).To(Equal(2), "it has left the line, and run its newest job")

		time.Sleep(time.Second)
		synctest.Wait()
		g.Expect(begun.Load()).To(BeEquivalentTo(4))
	})
}
