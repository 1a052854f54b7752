// Package runbook points a condition's message to the page that says what to do about its reason.
package runbook

import "strings"

const page = "https://github.com/shardplane/shardplane/blob/main/docs/runbooks.md"

// Link returns message with the address of the reason's runbook.
func Link(reason, message string) string {
	return message + " (" + page + "#" + strings.ToLower(reason) + ")"
}
