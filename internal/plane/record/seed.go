package record

import (
	"fmt"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// Seed names the data with which a generation's founders begin. The zero value is none.
type Seed struct {
	ID string
	// Moved is true if it comes from the mover, and not from a restore.
	Moved bool
}

// MoveSeed is that of the destinations of the record's move.
func (r *Record) MoveSeed() Seed { return Seed{ID: fmt.Sprint("move-", r.Moves.Layout), Moved: true} }

// SeedOf returns a generation's.
func (r *Record) SeedOf(s *Shard) Seed {
	standby := !r.Now().Has(s.place())
	switch {
	case r.Move.Live() && standby && r.Move.In(v1alpha1.MovePreparing):
		return r.MoveSeed()
	case r.Restore == nil, r.Move.Live():
	case !r.Restore.InPlace() || standby && r.Move.Undecided():
		return Seed{ID: r.Restore.ID}
	}
	return Seed{}
}

// Seeds reports whether a generation's founders begin with data.
func (r *Record) Seeds(s *Shard) bool { return r.SeedOf(s) != Seed{} }
