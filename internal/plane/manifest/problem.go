package manifest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	maxPrinted = 50
	maxLine    = 600 // characters; a line may quote the input
)

// Problem is one thing that is wrong with a manifest.
type Problem struct {
	// Where is a field's path, a line, or empty for the file as a whole.
	Where string
	// Message gives the cause and the fix.
	Message string
}

func (p Problem) String() string {
	if p.Where == "" {
		return printable(p.Message)
	}
	return printable(p.Where) + ": " + printable(p.Message)
}

// InvalidError holds all that is wrong with a manifest.
type InvalidError struct {
	// File is the name that the manifest was read under.
	File string
	// Problems are ordered by place.
	Problems []Problem
}

func (e *InvalidError) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s has %d problem", e.File, len(e.Problems))
	if len(e.Problems) != 1 {
		text.WriteString("s")
	}
	for _, p := range e.Problems[:min(len(e.Problems), maxPrinted)] {
		text.WriteString("\n  " + p.String())
	}
	if rest := len(e.Problems) - maxPrinted; rest > 0 {
		fmt.Fprintf(&text, "\n  and %d more", rest)
	}
	return text.String()
}

// printable keeps text from the input to one short line that cannot steer a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, shorten(text, maxLine))
}

func shorten(text string, limit int) string {
	if short := fmt.Sprintf("%.*s", limit, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}

// report gathers problems, and remembers their places so that later checks do not repeat them.
type report struct {
	problems []Problem
	places   map[string]bool
	// misshapen are the places whose content was replaced, so nothing below them is worth a word.
	misshapen map[string]bool
}

func (r *report) add(where, format string, args ...any) {
	if r.places == nil {
		r.places = map[string]bool{}
	}
	r.places[where] = true
	r.problems = append(r.problems, Problem{Where: where, Message: fmt.Sprintf(format, args...)})
}

// addFresh adds the problems that do not follow from one that an earlier check found.
func (r *report) addFresh(problems []Problem) {
	for _, p := range slices.DeleteFunc(problems, func(p Problem) bool { return r.covers(p.Where) }) {
		r.add(p.Where, "%s", p.Message)
	}
}

func (r *report) covers(path string) bool {
	if r.places[path] {
		return true
	}
	for path != "" {
		if r.misshapen[path] {
			return true
		}
		path = path[:max(0, strings.LastIndexAny(path, ".["))]
	}
	return false
}

func (r *report) empty() bool { return len(r.problems) == 0 }

var number = regexp.MustCompile(`\b[0-9]{1,7}\b`)

func (r *report) err(file string) error {
	if r.empty() {
		return nil
	}
	// Padded numbers put line 9 before line 10.
	order := make(map[string]string, len(r.places))
	for place := range r.places {
		order[place] = number.ReplaceAllStringFunc(place, func(n string) string { return fmt.Sprintf("%07s", n) })
	}
	slices.SortFunc(r.problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(order[a.Where], order[b.Where]), cmp.Compare(a.Message, b.Message))
	})
	return &InvalidError{File: file, Problems: slices.Compact(r.problems)}
}
