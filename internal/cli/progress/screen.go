package progress

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Screen shows one page after another in the same place. The last one stays when the program ends.
type Screen struct {
	w io.Writer
	// size is zero where the terminal does not tell it.
	size func() (columns, rows int)
}

// NewScreen reports whether w is a terminal that can be redrawn.
func NewScreen(w io.Writer) (*Screen, bool) {
	f, ok := terminal(w)
	return &Screen{w: w, size: func() (int, int) {
		columns, rows, _ := term.GetSize(int(f.Fd()))
		return columns, rows
	}}, ok
}

func terminal(w io.Writer) (*os.File, bool) {
	f, ok := w.(*os.File)
	return f, ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

// Show replaces the page with as much of text as fits.
func (s *Screen) Show(text string) {
	const home, eraseRight, eraseBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	columns, rows := s.size()
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	// The last row is the cursor's.
	if fit := rows - 2; fit > 0 && len(lines) > fit+1 {
		lines = append(lines[:fit], fmt.Sprintf("and %d more lines", len(lines)-fit))
	}
	page := home
	for _, line := range lines {
		if runes := []rune(line); columns > 1 && len(runes) >= columns {
			line = string(runes[:columns-1])
		}
		page += line + eraseRight + "\n"
	}
	_, _ = io.WriteString(s.w, page+eraseBelow)
}
