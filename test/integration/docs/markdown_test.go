// Package docs checks the manual: its links resolve, and its laptop tutorial runs as it is written.
package docs

import (
	"os"
	"strings"
	"testing"

	"github.com/shardplane/shardplane/test/internal/cli"
)

const repository = "../../.."

func TestMain(m *testing.M) { cli.Main(m) }

// page is a Markdown file, split into its fenced code blocks and the rest.
type page struct {
	prose  string
	blocks []block
}

type block struct{ language, text string }

func readPage(t *testing.T, path string) page {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var p page
	var prose strings.Builder
	var open *block
	for line := range strings.Lines(string(text)) {
		language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case isFence && open == nil:
			open = &block{language: language}
		case isFence:
			p.blocks = append(p.blocks, *open)
			open = nil
		case open != nil:
			open.text += line
		default:
			prose.WriteString(line)
		}
	}
	if open != nil {
		t.Fatalf("%s has a code block that is not closed", path)
	}
	p.prose = prose.String()
	return p
}
