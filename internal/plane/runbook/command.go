package runbook

import (
	"regexp"
	"strings"
)

// Target is the arguments that name a plane on the command line, so that a command in a message runs as printed.
type Target string

// InCluster names a HostedControlPlane.
func InCluster(namespace, name string) Target { return Target(name + " -n " + namespace) }

// InDirectory names a local plane.
func InDirectory(dir string) Target { return Target("--dir " + ShellWord(dir)) }

// Command returns a command on the plane, in backquotes. The words must need no quoting.
func (t Target) Command(verb string, flags ...string) string {
	words := append([]string{"shardplane", verb, string(t)}, flags...)
	return "`" + strings.Join(words, " ") + "`"
}

var plainWord = regexp.MustCompile(`^[\w@%+:,./-]+$`)

// ShellWord quotes a value for a POSIX shell, if it needs that.
func ShellWord(value string) string {
	if plainWord.MatchString(value) {
		return value
	}
	return "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
}
