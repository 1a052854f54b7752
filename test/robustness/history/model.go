package history

import (
	"slices"

	"github.com/anishathalye/porcupine"
)

// version is one thing that a key has held.
type version struct {
	value string
	// revision is zero until someone has seen it. It must then be higher than above.
	revision, above int64
}

// state is a key's versions so far. It is shared, so never changed, and is empty after finish.
type state []version

var model = porcupine.NondeterministicModel{
	Init:  func() []any { return []any{state{{}}} },
	Equal: func(a, b any) bool { return slices.Equal(a.(state), b.(state)) },
	Step: func(current, input, _ any) (next []any) {
		s := current.(state)
		if len(s) == 0 {
			return []any{s}
		}
		switch input := input.(type) {
		case Op:
			if after, legal := s.apply(input); legal {
				next = append(next, after)
			}
		case goBack:
			for i := range s {
				next = append(next, s[:i+1])
			}
		case touch:
			held := s[len(s)-1]
			next = append(next, s, s.then(version{value: held.value, above: max(held.revision, held.above)}))
		case finish:
			next = append(next, state{})
		}
		return next
	},
}

func (s state) then(v version) state { return append(slices.Clip(s), v) }

func (s state) apply(op Op) (after state, legal bool) {
	held := s[len(s)-1]
	// A client has seen the revision that it expects, so one that nobody has seen is another.
	expected := held.value == op.Expect && (held.revision == op.ExpectRevision || op.ExpectRevision == anyRevision)
	switch {
	case op.Verb == Read && held.value != Absent && held.revision == 0:
		return s[:len(s)-1].then(version{value: op.Value, revision: op.Revision}), held.value == op.Value && op.Revision > held.above
	case op.Verb == Read:
		return s, held.value == op.Value && held.revision == op.Revision
	case op.Outcome == Refused:
		return s, !expected
	}
	return s.then(version{value: op.Value, revision: op.Revision}), expected
}
