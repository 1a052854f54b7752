package record

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestARestoreTimeNeedsItsZone(t *testing.T) {
	g := NewWithT(t)
	for text, want := range map[string]string{
		"latest": "latest", "2030-01-31T09:00:00.25+01:00": "2030-01-31T08:00:00.25Z", "2030-01-31 08:00:00+00:00": "2030-01-31T08:00:00Z",
	} {
		g.Expect(ParseRestoreTime(text)).To(HaveField("String()", want))
	}
	for _, text := range []string{"", "2030-01-31T08:00:00", "2030-01-31", "0001-01-01T00:00:00Z"} {
		g.Expect(ParseRestoreTime(text)).Error().To(MatchError(ContainSubstring("write one such as")), text)
	}
}
