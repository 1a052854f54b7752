package owners

import (
	"fmt"
	"path"
	"strings"

	"github.com/dustin/go-humanize/english"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// maxNamed keeps a report small enough for a status and an Event.
const maxNamed = 20

// Report is what Repair did.
type Report struct {
	// Repaired counts the objects that lost owner references, and Named describes the first of them.
	Repaired int
	Named    []string
	// Unopened counts the Secrets that could not be checked.
	Unopened int
}

func (r *Report) add(kind string, object metav1.ObjectMeta, owners string) {
	if r.Repaired++; len(r.Named) < maxNamed {
		r.Named = append(r.Named, fmt.Sprintf("%s %s (owned by %.300s)", kind, path.Join(object.Namespace, object.Name), owners))
	}
}

// Clauses returns text to end a sentence about the restore with, or nothing.
func (r Report) Clauses() (text string) {
	if r.Unopened > 0 {
		text += fmt.Sprintf("; the owner references of %s were not checked, as only an apiserver can decrypt them",
			english.Plural(r.Unopened, "Secret", ""))
	}
	if r.Repaired > 0 {
		text += fmt.Sprintf("; repaired %s that the garbage collector could have deleted, "+
			"by removing references to owners that the backup lacks (see the annotation %s): %s",
			english.Plural(r.Repaired, "object", ""), v1alpha1.RemovedOwnersAnnotation, strings.Join(r.Named, ", "))
	}
	if more := r.Repaired - len(r.Named); more > 0 {
		text += fmt.Sprintf(", and %d more", more)
	}
	return text
}
