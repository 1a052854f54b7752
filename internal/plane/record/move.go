package record

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
)

// Move is the way from one layout to another.
type Move struct {
	Phase v1alpha1.MovePhase `json:"phase"`
	// Began is the start of the move, and Since that of its phase.
	Began time.Time `json:"began"`
	Since time.Time `json:"since"`
	// SpecGeneration is that of the spec which asked for it.
	SpecGeneration int64 `json:"specGeneration"`

	// Other is the layout that does not serve, and Standby its generations that the serving one lacks.
	// They are the new ones until Committed, and then the old ones.
	Other     Layout  `json:"other"`
	Standby   []Shard `json:"aside,omitempty"`
	Committed bool    `json:"committed,omitempty"`
	// Servers is the ServerSet of the other layout, or zero if that is its number.
	Servers int `json:"servers,omitempty"`
	// Arbiter is the token of the default shard's incarnation, in which the move is decided. Only a Live move has one.
	Arbiter string `json:"arbiter,omitempty"`
	// Cut is set once a Live move is committed.
	Cut Cut `json:"cut,omitempty"`
	// Restore is true when the new generations get the record's Restore, and nothing from the old.
	// There is then no mover, and the record itself has the verdict.
	Restore bool `json:"restore,omitempty"`
	// Controllers is set from just before a restore's commit until the old apiservers have ended.
	Controllers Controllers `json:"controllers,omitempty"`
	// KeysIssued is set once the authorities of the shards that are new to the plane exist.
	KeysIssued bool `json:"keysIssued,omitempty"`

	// Keys is how many are expected, until it is how many were copied.
	Keys  int64         `json:"keys"`
	Pause time.Duration `json:"pause,omitempty"`
	// Work is the size of the move, as Pace counts it.
	Work int64 `json:"work,omitempty"`
	// Failure says why it is given up.
	Failure string `json:"failure,omitempty"`
}

// Cut is where a move joins the histories of its sources to those of its destinations, by destination.
type Cut map[string]Copied

// Copied are the revisions after Start and through End, in which a destination has only the mover's writes.
type Copied struct {
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	// Sources has the last revision of each whose changes are among them.
	Sources map[string]int64 `json:"sources,omitempty"`
}

// Pace is how quickly a plane's moves have gone. A field is zero until one has shown it.
type Pace struct {
	// Overhead is the time of a move that carries next to nothing.
	Overhead      time.Duration `json:"overhead,omitempty"`
	WorkPerSecond int64         `json:"workPerSecond,omitempty"`
}

// Moves is what outlasts a move.
type Moves struct {
	// Layout and Generations, by shard, are the highest numbers that were ever given out.
	Layout      int            `json:"layout,omitempty"`
	Generations map[string]int `json:"generations,omitempty"`

	// Router is set from before a move until the apiservers next restart for another reason.
	Router bool `json:"router,omitempty"`
	// Trail is set from a move's commit until its keys have been touched. Only a router shows their right revisions.
	Trail bool `json:"trail,omitempty"`
	Pace  Pace `json:"pace,omitzero"`

	Last *v1alpha1.MoveStatus `json:"last,omitempty"`
	// Failures counts the moves in a row that were given up for the spec of SpecGeneration.
	Failures       int   `json:"failures,omitempty"`
	SpecGeneration int64 `json:"specGeneration,omitempty"`
}

// NeedRouter reports whether the apiservers have the router for the sake of moves.
func (m Moves) NeedRouter() bool { return m.Router || m.Trail }

// Undecided reports whether there is a move that the record knows no verdict on.
func (m *Move) Undecided() bool {
	return m.In(v1alpha1.MovePreparing, v1alpha1.MoveCopying, v1alpha1.MoveSwitching)
}

// In reports whether there is a move in one of the phases.
func (m *Move) In(phases ...v1alpha1.MovePhase) bool {
	return m != nil && slices.Contains(phases, m.Phase)
}

// Live reports whether there is a move through the routers, which keeps the apiservers that it finds.
func (m *Move) Live() bool { return m != nil && m.Arbiter != "" }

// Inherited reports whether there is a move that a release without routers began.
func (m *Move) Inherited() bool { return m != nil && !m.Live() && !m.Restore }

// ServerSet is that of the other layout.
func (m *Move) ServerSet() int { return cmp.Or(m.Servers, m.Other.Number) }

// NeedsMover reports whether the mover is to run. It outlasts the commit, to open the destinations at once.
func (m *Move) NeedsMover() bool {
	return m.Live() && (m.Undecided() || m.In(v1alpha1.MoveFinishing))
}

// SwitchesServers reports whether a second set of apiservers is to stand by.
func (m *Move) SwitchesServers() bool { return m.In(v1alpha1.MoveSwitching) && !m.Live() }

// MayBeFenced reports whether a mover may have fenced the sources, or may yet.
func (m *Move) MayBeFenced() bool {
	return m.Live() && m.In(v1alpha1.MoveSwitching, v1alpha1.MoveFinishing)
}

// Enter begins a phase.
func (m *Move) Enter(phase v1alpha1.MovePhase, now time.Time) {
	m.Phase, m.Since = phase, now.UTC().Truncate(time.Second)
}

// Stage is equal for two records if they are in the same phase of the same move or restore, or after the same move.
type Stage struct {
	layout, lastLayout int
	phase              v1alpha1.MovePhase
	keysIssued         bool
	router, trail      bool
	restore, withdrawn string
}

// Stage returns the record's.
func (r *Record) Stage() Stage {
	s := Stage{layout: r.Layout, lastLayout: r.Moves.Layout, router: r.Moves.Router, trail: r.Moves.Trail}
	if r.Move != nil {
		s.phase, s.keysIssued = r.Move.Phase, r.Move.KeysIssued
	}
	if r.Restore != nil {
		s.restore, s.withdrawn = r.Restore.ID, r.Restore.Withdrawn
	}
	return s
}

// digestText is part of TemplateInputs, and so must never change.
func (s Stage) digestText() string {
	text := fmt.Sprint(s.layout, s.lastLayout)
	if s.phase != "" {
		text = fmt.Sprint(text, " ", s.phase, " ", s.keysIssued)
	}
	if s.restore != "" {
		text = fmt.Sprint(text, " ", s.restore, s.withdrawn)
	}
	if s.router {
		text += " router"
	}
	if s.trail {
		text += " trail"
	}
	return text
}

// Generations returns every etcd cluster that the plane has, whether or not it serves.
func (r *Record) Generations() []Shard {
	if r.Move == nil {
		return r.Shards
	}
	return slices.Concat(r.Shards, r.Move.Standby)
}

// Generation returns one of them, for reading or changing, or nil. Zero stands for the first.
func (r *Record) Generation(name string, generation int) *Shard {
	is := func(s Shard) bool { return s.Name == name && s.Generation == max(generation, 1) }
	if i := slices.IndexFunc(r.Shards, is); i >= 0 {
		return &r.Shards[i]
	}
	if r.Move != nil {
		if i := slices.IndexFunc(r.Move.Standby, is); i >= 0 {
			return &r.Move.Standby[i]
		}
	}
	return nil
}

// Serving returns the record itself, or Other for a generation that is aside.
func (r *Record) Serving(name string, generation int) *Record {
	if s := r.Generation(name, generation); s != nil && !r.Now().Has(s.place()) {
		return r.Other()
	}
	return r
}

// Layouts returns where the move comes from, and where it leads.
func (r *Record) Layouts() (before, after Layout) {
	if r.Move.Committed {
		return r.Move.Other, r.Now()
	}
	return r.Now(), r.Move.Other
}

// Arbiter returns the default shard that the move starts from.
func (r *Record) Arbiter() *Shard {
	before, _ := r.Layouts()
	return r.Generation(shard.Default, before.Places[0].Generation)
}

// Other returns the record as it is on the other side of the move's commit.
func (r *Record) Other() *Record {
	other := r.Copy()
	other.Layout, other.Shards = r.Move.Other.Number, nil
	for _, p := range r.Move.Other.Places {
		s := *r.Generation(p.Name, p.Generation)
		s.Kinds, s.Entry = p.Kinds, p.Entry
		other.Shards = append(other.Shards, s)
	}
	other.Servers, other.Move.Servers = r.Move.Servers, r.Servers
	other.Move.Other, other.Move.Committed = r.Now(), !r.Move.Committed
	other.Move.Standby = slices.DeleteFunc(slices.Clone(r.Shards), func(s Shard) bool { return r.Move.Other.Has(s.place()) })
	return other
}

// BeginMove sets out for the spec's layout. A shard that gains a kind gets a new generation,
// because only a new history can begin above every revision that clients hold of that kind.
func (r *Record) BeginMove(spec *v1alpha1.HostedControlPlaneSpec, now time.Time) {
	before, desiredShards, gains := r.Now(), fromSpec(spec), map[string]bool{}
	desiredShards.Remember(spec)
	kinds := CustomKinds(before, desiredShards.Now())
	for _, kind := range shard.Kinds() {
		kinds = append(kinds, kind.String())
	}
	for _, kind := range kinds {
		if to := desiredShards.Now().Of(kind); to.Name != before.Of(kind).Name {
			gains[to.Name] = true
		}
	}
	// A shard's identity lists its entries, also one for a kind that it has had as part of a group.
	for _, entry := range CustomKinds(desiredShards.Now()) {
		to := desiredShards.Now().Of(entry).Name
		if have := r.Shard(to); have == nil || !slices.Contains(have.Kinds, entry) {
			gains[to] = true
		}
	}
	r.beginMove(desiredShards.Shards, func(shard string) bool { return gains[shard] }, now)
	r.Servers, r.Moves.Router = r.ServerSet(), true
	r.Move.Servers, r.Move.Arbiter = r.Servers, r.Shards[0].Incarnation.Token
}

func (r *Record) beginMove(desiredShards []Shard, anew func(shard string) bool, now time.Time) {
	used := map[string]int{}
	maps.Copy(used, r.Moves.Generations)
	for _, s := range r.Shards {
		used[s.Name] = max(used[s.Name], s.Generation)
	}
	m := &Move{Other: Layout{Number: max(r.Layout, r.Moves.Layout) + 1}}
	m.Enter(v1alpha1.MovePreparing, now)
	for _, s := range desiredShards {
		if have := r.Shard(s.Name); have != nil && !anew(s.Name) {
			s.Generation = have.Generation
			s.Kinds = slices.DeleteFunc(s.Kinds, func(kind string) bool { return !slices.Contains(have.Kinds, kind) })
		} else {
			used[s.Name]++
			s.Generation, s.Phase, s.Incarnation = used[s.Name], Founding, r.NextIncarnation(now)
			if have != nil {
				s.Recover = have.Recover // or the request that it answers would seem new
			}
			if have != nil && s.Entry != nil {
				kept := s.Built().Keeping(have.Built().Storage, *s.Entry)
				s.Storage, s.QuotaBytes = StorageOf(kept), kept.QuotaBytes
			}
			m.Standby = append(m.Standby, s)
		}
		m.Other.Places = append(m.Other.Places, s.place())
	}
	m.Began, r.Move = m.Since, m
	r.Moves.Layout, r.Moves.Generations = m.Other.Number, used
}

// PassOverEdit is for a generation of the spec that says nothing new of the shards, so that a move which keeps failing is not tried again for it.
func (r *Record) PassOverEdit(generation int64) {
	if r.Moves.Failures > 0 && r.Moves.SpecGeneration == r.Owner.Generation {
		r.Moves.SpecGeneration = generation
	}
	if r.Move != nil && r.Move.SpecGeneration == r.Owner.Generation {
		r.Move.SpecGeneration = generation
	}
}
