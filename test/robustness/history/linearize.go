package history

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

const never = math.MaxInt64

// register is the history of one key over all rounds.
type register struct {
	ops             []Op
	losses, touches []Span
	// stored is what it held at the end of the latest round.
	stored Object
}

// linearize judges the keys of this round, and those of earlier rounds that have changed.
func (k *kind) linearize(r Round, loss Loss, t Traffic, limit time.Duration) (illegal, undecided []string) {
	used := map[string]bool{}
	for _, op := range t.Ops {
		used[op.Key] = true
		reg := k.register(op.Key)
		reg.ops = append(reg.ops, op)
	}
	for key := range t.Stored {
		k.register(key)
	}
	for _, key := range slices.Sorted(maps.Keys(k.keys)) {
		reg, was := k.keys[key], k.keys[key].stored
		if loss == Everything || loss == ThisRound && used[key] {
			reg.losses = append(reg.losses, r.Fault)
		}
		if touched := r.Fault; t.Touched && k.copied[was.Value] {
			if r.Aborted {
				touched.To = never
			}
			reg.touches = append(reg.touches, touched)
		}
		if !r.Aborted {
			reg.stored = t.Stored[key]
			reg.ops = append(reg.ops, Op{Span: t.Listed, Verb: Read, Key: key, Object: t.Stored[key], Outcome: Done})
		}
		if !used[key] && reg.stored == was {
			continue
		}
		switch porcupine.CheckOperationsTimeout(model.ToModel(), reg.operations(), limit) {
		case porcupine.Illegal:
			illegal = append(illegal, fmt.Sprintf("no order explains key %s%s", key, reg))
		case porcupine.Unknown:
			undecided = append(undecided, fmt.Sprintf("no verdict within %s on key %s%s", limit, key, reg))
		}
	}
	return illegal, undecided
}

func (k *kind) register(key string) *register {
	if k.keys[key] == nil {
		k.keys[key] = &register{}
	}
	return k.keys[key]
}

func (r *register) String() string {
	var text strings.Builder
	for _, op := range slices.SortedFunc(slices.Values(r.ops), byStart) {
		fmt.Fprint(&text, "\n\t", op)
	}
	for _, loss := range r.losses {
		fmt.Fprintf(&text, "\n\tit may go back in [%.3fs, %.3fs]", loss.From.Seconds(), loss.To.Seconds())
	}
	for _, touched := range r.touches {
		fmt.Fprintf(&text, "\n\tit may be touched in [%.3fs, %.3fs]", touched.From.Seconds(), touched.To.Seconds())
	}
	return text.String()
}

func byStart(a, b Op) int { return cmp.Compare(a.From, b.From) }

// The model's inputs, beside Op.
type (
	goBack struct{}
	// touch may give a key another revision.
	touch struct{}
	// finish follows all that returned. Writes that never landed are placed after it, and only there,
	// or the search would try every subset of them at every step.
	finish struct{}
)

func (r *register) operations() []porcupine.Operation {
	all := []porcupine.Operation{{Input: finish{}, Call: never - 2, Return: never - 1}}
	for _, op := range r.ops {
		returned := int64(op.To)
		if op.Outcome == Unknown {
			returned = never
		}
		all = append(all, porcupine.Operation{Input: op, Call: int64(op.From), Return: returned})
	}
	for _, loss := range r.losses {
		all = append(all, porcupine.Operation{Input: goBack{}, Call: int64(loss.From), Return: int64(loss.To)})
	}
	for _, touched := range r.touches {
		all = append(all, porcupine.Operation{Input: touch{}, Call: int64(touched.From), Return: int64(touched.To)})
	}
	return all
}
