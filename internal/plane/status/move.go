package status

import (
	"fmt"
	"strings"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// Moving reports whether a move is wanted or under way.
func Moving(m *v1alpha1.MoveStatus) bool {
	return m != nil && m.Phase != v1alpha1.MoveSucceeded && m.Phase != v1alpha1.MoveGivenUp
}

// DescribeMove says in a line what moves, and how that stands.
func DescribeMove(m *v1alpha1.MoveStatus) string {
	var parts []string
	for _, t := range m.Transfers {
		if t.From != t.To {
			parts = append(parts, fmt.Sprintf("%s from %s to %s", strings.Join(t.Resources, ", "), t.From, t.To))
		}
	}
	what := "the move of " + strings.Join(parts, " and ")
	switch {
	case m.Phase == v1alpha1.MoveGivenUp:
		return what + " was given up, because " + m.Message
	case m.Phase != v1alpha1.MoveSucceeded:
		return what + ": " + m.Message
	case m.PauseDuration == nil:
		return fmt.Sprintf("%s copied %d keys", what, m.KeysCopied)
	}
	return fmt.Sprintf("%s copied %d keys, with a pause of %s", what, m.KeysCopied, m.PauseDuration.Duration)
}

// MoveName stands for a move among a plane's rollouts.
const MoveName = "move"

// MoveRollouts returns a rollout for a move that is wanted or under way, and else none.
func MoveRollouts(m *v1alpha1.MoveStatus) []Rollout {
	if !Moving(m) {
		return nil
	}
	r := Rollout{Name: MoveName, Phase: v1alpha1.RolloutProgressing, Message: m.Message, Move: m}
	if m.Phase == v1alpha1.MoveBlocked {
		r.Phase = v1alpha1.RolloutStalled
	}
	return []Rollout{r}
}

// MoveStep names a move's phase as a step to show to people.
func MoveStep(m *v1alpha1.MoveStatus) string {
	doing, _, _ := strings.Cut(m.Message, "; ")
	if m.Phase == v1alpha1.MoveWaiting {
		doing = "it waits for its check to pass"
	}
	if m.EstimatedEndTime != nil && m.StartTime != nil && (m.Phase == v1alpha1.MovePreparing || m.Phase == v1alpha1.MoveCopying) {
		doing += fmt.Sprintf(" (about %s in all)", m.EstimatedEndTime.Sub(m.StartTime.Time))
	}
	return "Moving kinds: " + doing
}

// MoveProgress is how far the copy has come. total is zero in any other phase.
func MoveProgress(m *v1alpha1.MoveStatus) (done, total int64) {
	if m == nil || m.Phase != v1alpha1.MoveCopying {
		return 0, 0
	}
	return m.KeysCopied, m.KeysTotal
}
