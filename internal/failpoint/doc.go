// Package failpoint lets a test freeze or delay a process at a named point, and shorten its long timers.
// Only the program that tests build can do either.
package failpoint
