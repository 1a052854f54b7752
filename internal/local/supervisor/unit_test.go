package supervisor

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

func TestAControllerIsNotBlamedForItsAPIServersRestart(t *testing.T) {
	want, now := &desired{Plane: &layout.Plane{Plane: testshard.Plane(t, "{}")}}, time.Now()
	for name, c := range map[string]struct {
		server *run
		blamed bool
	}{
		"it serves":      {&run{began: want, ready: true, since: now.Add(-time.Minute)}, true},
		"it is stopping": {&run{began: want, ready: true, since: now.Add(-time.Minute), stopping: true}, false},
		"it has ended":   {nil, false},
		"it is back":     {&run{began: want, ready: true, since: now.Add(time.Second)}, false},
	} {
		controller := &unit{desired: want}
		for range falseStartLimit {
			controller.ended(&run{began: want, since: now, support: &unit{desired: want, run: c.server}}, errors.New("refused"), "")
		}
		NewWithT(t).Expect(controller.failure != "").To(Equal(c.blamed), name)
	}
}
