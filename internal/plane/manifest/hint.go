package manifest

import (
	"bytes"
	"fmt"
	"regexp"
)

// pasteMarks are what editors, web pages and chats leave in a file, and the parser's errors do not name.
var pasteMarks = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence; remove it"},
	{regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`), "is indented with a tab; use spaces"},
	{regexp.MustCompile(`(?m)^[^#\n]*\x{A0}`), "has a non-breaking space; use a plain one"},
}

// syntaxHint returns a likely cause of a syntax error in text, to append to it, or nothing.
func syntaxHint(text []byte) string {
	for _, mark := range pasteMarks {
		if at := mark.pattern.FindIndex(text); at != nil {
			return fmt.Sprintf("; line %d %s", bytes.Count(text[:at[0]], []byte("\n"))+1, mark.advice)
		}
	}
	return ""
}
