package testenv

import (
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
)

func TestAProcessThatEndsOrPanicsFailsItsStop(t *testing.T) {
	g := NewWithT(t)
	start := func(script string) *process {
		p, err := startProcess("sh", []string{"-c", script}, filepath.Join(t.TempDir(), "log"))
		g.Expect(err).NotTo(HaveOccurred())
		return p
	}
	g.Expect(start("exec sleep 60").stop()).To(Succeed())

	ended := start("exit 0")
	<-ended.exited
	g.Expect(ended.stop()).To(MatchError(deaths.ErrUnasked))

	survivor := start("echo Observed a panic; exec sleep 60")
	g.Eventually(survivor.logTail, "1m").ShouldNot(BeEmpty())
	g.Expect(survivor.stop()).To(MatchError(deaths.ErrUnasked))
}
