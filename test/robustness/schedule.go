package robustness

import (
	"math/rand/v2"
	"slices"
)

// Recipe makes faults of one kind.
type Recipe struct {
	Kind string
	// Weight is how often the kind is in each deck.
	Weight int
	// Draw picks a victim. The fault's Kind is filled in.
	Draw func(*rand.Rand) Fault
}

// Schedule deals count faults from shuffled decks, so that every kind is in each whole deck.
func Schedule(seed uint64, count int, recipes []Recipe) (faults []Fault) {
	var deck []Recipe
	for _, r := range recipes {
		deck = append(deck, slices.Repeat([]Recipe{r}, r.Weight)...)
	}
	random := rand.New(rand.NewPCG(seed, 0))
	for len(faults) < count && len(deck) > 0 {
		random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		for _, r := range deck[:min(len(deck), count-len(faults))] {
			fault := r.Draw(random)
			fault.Kind = r.Kind
			faults = append(faults, fault)
		}
	}
	return faults
}
