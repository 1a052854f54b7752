package progress

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAPageIsCutToTheScreen(t *testing.T) {
	var out strings.Builder
	screen := Screen{w: &out, size: func() (int, int) { return 20, 4 }}
	screen.Show("a line that is wider than the screen\nb\nc\nd\ne\n")
	NewWithT(t).Expect(out.String()).To(Equal("\x1b[Ha line that is wide\x1b[K\nb\x1b[K\nand 3 more lines\x1b[K\n\x1b[J"))
}
