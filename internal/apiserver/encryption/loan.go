package encryption

import (
	"slices"

	"github.com/shardplane/shardplane/internal/plane/record"
)

// Loan names the plugins that only a restore in place needs. They go at once if it is given up,
// because one that does not run keeps every apiserver from turning ready.
type Loan struct {
	Plugins []string `json:"plugins,omitempty"`
	// These are the record's when the restore began.
	Plane  string `json:"plane,omitempty"`
	Layout int    `json:"layout,omitempty"`
	Ended  int    `json:"ended,omitempty"`
}

// Borrow is Admit for the keyring of a backup that the record's restore has read.
func (r Keyring) Borrow(theirs Keyring, rec *record.Record) Keyring {
	r = r.FollowRestore(rec)
	plugins := slices.Clone(r.Loan.Plugins)
	for _, key := range theirs.Keys {
		if key.Provider.KMS != nil && !slices.ContainsFunc(r.Keys, key.same) {
			plugins = append(plugins, key.Provider.KMS.Name)
		}
	}
	if len(plugins) > 0 {
		r.Loan = Loan{Plugins: plugins, Plane: rec.ID, Layout: rec.Restores.Layout, Ended: rec.Restores.Ended}
	}
	return r.Admit(theirs)
}

// FollowRestore keeps the loan's plugins once the restore is committed, and drops them once it never will be.
func (r Keyring) FollowRestore(rec *record.Record) Keyring {
	loan, m := r.Loan, rec.Move
	givingUp := m != nil && m.Restore && !m.Undecided() && !m.Committed
	switch {
	case len(loan.Plugins) == 0:
		return r
	case rec.ID != loan.Plane || rec.Restores.Layout > loan.Layout:
	case rec.Restores.Ended > loan.Ended || rec.Restores.Ended == loan.Ended && givingUp:
		r = r.without(func(k Key) bool { return k.Provider.KMS != nil && slices.Contains(loan.Plugins, k.Provider.KMS.Name) })
	default:
		return r
	}
	r.Loan = Loan{}
	return r
}

// without drops keys that only read.
func (r Keyring) without(drop func(Key) bool) Keyring {
	var keys []Key
	for i, key := range r.Keys {
		if i == 0 || i == r.next() || !drop(key) {
			keys = append(keys, key)
		}
	}
	return r.with(keys)
}
