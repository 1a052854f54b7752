// Package progress shows the step under way: one line a step, animated only on a terminal.
package progress

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	frameTime = 100 * time.Millisecond
	eraseLine = "\r\x1b[K"
)

var frames = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// Display is safe for concurrent use. It ignores errors in writing, because work goes on without it.
type Display struct {
	w io.Writer
	// width returns the terminal's columns. It is nil where lines cannot be redrawn.
	width func() int

	mu    sync.Mutex
	step  string
	began time.Time
	// done and total are the step's bar, if total is not zero.
	done, total int64
	timer       *time.Timer
}

// New returns a display that writes to w. The caller must End it.
func New(w io.Writer) *Display {
	d := &Display{w: w}
	if f, ok := terminal(w); ok {
		d.width = func() int {
			columns, _, _ := term.GetSize(int(f.Fd()))
			return columns
		}
	}
	return d
}

// Step marks the last step as done and begins another. Repeating the present one changes nothing.
func (d *Display) Step(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if text == d.step {
		return
	}
	d.finish("✓")
	d.step, d.began, d.done, d.total = text, time.Now(), 0, 0
	if d.width == nil {
		d.print(text + "\n")
		return
	}
	d.draw()
}

// Bar shows how far the step has come. Where lines cannot be redrawn, it prints one for each quarter.
func (d *Display) Bar(done, total int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	before := 4 * d.done / max(d.total, 1)
	if d.done, d.total = min(done, total), total; d.width == nil && total > 0 && 4*d.done/total > before {
		d.print("  " + d.bar() + "\n")
	}
}

func (d *Display) bar() string {
	const cells = 20
	full := int(cells * d.done / d.total)
	return fmt.Sprintf("[%s%s] %d of %d", strings.Repeat("=", full), strings.Repeat(" ", cells-full), d.done, d.total)
}

// Note prints a line that stays, and goes on with the present step.
func (d *Display) Note(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.width != nil {
		text = eraseLine + text
	}
	d.print(text + "\n")
}

// Write begins a step for each line, for callers that report to an io.Writer.
func (d *Display) Write(p []byte) (int, error) {
	for line := range strings.Lines(string(p)) {
		d.Step(strings.TrimSpace(line))
	}
	return len(p), nil
}

// End marks the last step as done, or as failed if there is an error.
func (d *Display) End(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil {
		d.finish("✗")
	}
	d.finish("✓")
}

func (d *Display) finish(mark string) {
	if d.width != nil && d.step != "" {
		d.timer.Stop()
		d.print(fmt.Sprintf("%s%s %s (%.1fs)\n", eraseLine, mark, d.step, time.Since(d.began).Seconds()))
	}
	d.step = ""
}

func (d *Display) draw() {
	elapsed := time.Since(d.began)
	text := d.step
	if d.total > 0 {
		text = d.bar() + " " + text // first, where a narrow terminal does not cut it off
	}
	line := []rune(fmt.Sprintf("%c %s (%.0fs)", frames[int(elapsed/frameTime)%len(frames)], text, elapsed.Seconds()))
	if columns := d.width(); columns > 0 {
		line = line[:min(len(line), columns-1)] // a line that wraps cannot be erased
	}
	d.print(eraseLine + string(line))
	began := d.began
	d.timer = time.AfterFunc(frameTime, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.step != "" && d.began.Equal(began) {
			d.draw()
		}
	})
}

func (d *Display) print(text string) { _, _ = io.WriteString(d.w, text) }
