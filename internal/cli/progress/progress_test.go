package progress

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func TestAPipeGetsOnePlainLineAStep(t *testing.T) {
	var out strings.Builder
	d := New(&out)
	d.Step("Starting etcd")
	d.Step("Starting etcd")
	d.Note("note: slow")
	_, _ = fmt.Fprint(d, "Fetching a\nFetching b\n")
	d.End(errors.New("failed"))
	NewWithT(t).Expect(out.String()).To(Equal("Starting etcd\nnote: slow\nFetching a\nFetching b\n"))
}

func TestATerminalGetsASpinnerThatFitsAndThenAVerdict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		d := &Display{w: &out, width: func() int { return 11 }}
		d.Step("Starting etcd")
		time.Sleep(frameTime * 3 / 2)
		d.Step("Next")
		d.End(errors.New("failed"))
		time.Sleep(time.Second)
		NewWithT(t).Expect(strings.Split(out.String(), eraseLine)).To(Equal([]string{
			"", "⠋ Starting", "⠙ Starting", "✓ Starting etcd (0.1s)\n", "⠋ Next (0s", "✗ Next (0.0s)\n",
		}))
	})
}
