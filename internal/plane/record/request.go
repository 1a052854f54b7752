package record

import (
	"crypto/sha256"
	"fmt"
)

// The annotations that give a pod template its Workload's TemplateHash and Restart.
const (
	TemplateHashAnnotation = "shardplane.io/template-hash"
	RestartAnnotation      = "shardplane.io/restart"
)

// Request returns an annotation's value as the record and the status repeat it: a long one by its digest.
func Request(value string) string {
	if len(value) > 100 {
		return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(value)))
	}
	return value
}
