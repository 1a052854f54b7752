package status

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"
)

// History holds the pod templates that shards have had, each shard's oldest first.
type History struct {
	Revisions []Revision `json:"revisions"`
}

// Revision is one pod template of a shard.
type Revision struct {
	Shard   string    `json:"shard"`
	Number  int64     `json:"revision"`
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// Members run it now.
	Members []string `json:"members"`
	// Changes tell it from the revision before. The oldest has none.
	Changes []string `json:"changes"`
	// Template is set only when one revision was asked for.
	Template *corev1.PodTemplateSpec `json:"template,omitempty"`
}

// maxChanges keeps a row on one line.
const maxChanges = 3

// WriteText writes a table with the ages at now.
func (h History) WriteText(w io.Writer, now time.Time) error {
	lines := []string{"SHARD\tREVISION\tAGE\tMEMBERS\tCHANGES"}
	for _, r := range h.Revisions {
		changes := strings.Join(r.Changes, "; ")
		if more := len(r.Changes) - maxChanges; more > 0 && r.Template == nil {
			changes = fmt.Sprintf("%s; and %d more", strings.Join(r.Changes[:maxChanges], "; "), more)
		}
		lines = append(lines, fmt.Sprintf("%s\t%d\t%s\t%s\t%s", r.Shard, r.Number, duration.HumanDuration(now.Sub(r.Created)),
			cmp.Or(strings.Join(r.Members, ","), blank), cmp.Or(changes, blank)))
	}
	return WriteTable(w, lines)
}

// WriteJSON writes the form for programs, in which the lists are never null.
func (h History) WriteJSON(w io.Writer) error {
	h.Revisions = append([]Revision{}, h.Revisions...)
	for i := range h.Revisions {
		r := &h.Revisions[i]
		r.Members, r.Changes = append([]string{}, r.Members...), append([]string{}, r.Changes...)
	}
	return WriteJSON(w, h)
}
