package member

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/record"
)

func TestFateOfDataThatIsSetAside(t *testing.T) {
	of := func(start int64) record.Identity {
		return record.Identity{Plane: "p", Shard: "s", Generation: 1, Incarnation: record.Incarnation{StartRevision: start}}
	}
	at := func(start, revision int64) setAside { return setAside{identity: new(of(start)), revision: revision} }
	foreign := at(2000, 2010)
	foreign.identity.Plane = "another"
	// The incarnation that starts at 2000 took over one that went from 1000 to 1050, or began empty.
	rebuilt, emptied := shardData{identity: of(2000), identityRevision: 1051}, shardData{identity: of(2000), identityRevision: 2}
	memory, moved, source := emptied, rebuilt, rebuilt
	memory.inMemory, moved.identityRevision, source.revision = true, 2020, 2020

	for name, c := range map[string]struct {
		old            setAside
		shard          shardData
		roomy, cramped fate
	}{
		"of a member that was replaced":          {at(2000, 2010), rebuilt, stays, goes},
		"that a rebuild took over":               {at(1000, 1050), rebuilt, stays, goes},
		"damaged, and rebuilt from another":      {at(1000, 0), rebuilt, stays, goes},
		"with a write that the rebuild lacks":    {at(1000, 1051), rebuilt, staysForGood, staysForGood},
		"from before an empty start":             {at(1000, 1050), emptied, staysForGood, staysForGood},
		"damaged, from before an empty start":    {at(1000, 0), emptied, staysForGood, staysForGood},
		"when a move has hidden how it began":    {at(1000, 1050), moved, staysForGood, staysForGood},
		"from before an empty start in memory":   {at(1000, 1050), memory, goes, goes},
		"behind the database of a founder":       {at(2000, 2020), source, stays, goes},
		"ahead of the database of a founder":     {at(2000, 2021), source, stays, stays},
		"of a later incarnation":                 {at(3000, 3010), rebuilt, stays, stays},
		"of another plane":                       {foreign, rebuilt, stays, stays},
		"without a label":                        {setAside{}, rebuilt, stays, stays},
		"when nothing is known of the shard yet": {at(1000, 1050), shardData{}, stays, stays},
	} {
		got := []fate{decideFate(c.old, c.shard, true), decideFate(c.old, c.shard, false)}
		NewWithT(t).Expect(got).To(Equal([]fate{c.roomy, c.cramped}), name)
	}
}
