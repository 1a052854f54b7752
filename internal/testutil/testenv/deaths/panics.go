package deaths

import (
	"bytes"
	"regexp"
	"slices"
)

// excerptBytes reaches the first frames of a stack.
const excerptBytes = 2000

// panicLine matches the Go runtime and zap, and the panics that Kubernetes and net/http recover from.
var panicLine = regexp.MustCompile(
	`^(panic|fatal error): |"level":"panic"|Observed a panic|apiserver panic'd|http2?: panic serving`)

// Panics finds those in a piece of a process's log, each with the text that follows it.
func Panics(process string, log []byte) (found []Death) {
	var at, quoted int
	for line := range bytes.Lines(log) {
		if at >= quoted && isPanic(line) {
			quoted = min(len(log), at+excerptBytes)
			found = append(found, Death{Process: process, Cause: string(log[at:quoted]), Panic: true})
		}
		at += len(line)
	}
	return found
}

// isPanic spares most lines the regular expression, which is too slow for a log in a storm.
func isPanic(line []byte) bool {
	mentions := func(word string) bool { return bytes.Contains(line, []byte(word)) }
	return slices.ContainsFunc([]string{"panic", "fatal"}, mentions) && panicLine.Match(line)
}
