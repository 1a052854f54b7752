// Package runbook writes the parts of a message that say what to do: the page on its reason, and commands.
package runbook

import "strings"

const page = "https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md"

// Link returns message with the address of the reason's runbook.
func Link(reason, message string) string {
	return message + " (" + page + "#" + strings.ToLower(reason) + ")"
}
