package manifest

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestSyntaxErrorsNameWhatPastingLeft(t *testing.T) {
	for text, want := range map[string]string{
		"```yaml\nkind: x\n```\n":                     "; line 1 is a Markdown fence; remove it",
		"metadata:\n\tname: x\n":                      "; line 2 is indented with a tab; use spaces",
		"# a\u00a0note\nkind:\u00a0x\nmetadata: {}\n": "; line 2 has a non-breaking space; use a plain one",
	} {
		NewWithT(t).Expect(Read(strings.NewReader(text), "pasted")).Error().To(MatchError(HaveSuffix(want)))
	}
}
