package member

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/plane/record"
)

func TestFateOfDataThatIsSetAside(t *testing.T) {
	of := func(start int64) record.Identity {
		return record.Identity{Plane: "p", Shard: "s", Generation: 1, Incarnation: record.Incarnation{StartRevision: start}}
	}
	at := func(start, revision int64) setAside { return setAside{identity: new(of(start)), revision: revision} }
	foreign := at(2000, 2010)
	foreign.identity.Plane = "another"
	served := shardData{identity: of(2000)}
	memory, source := served, served
	memory.inMemory, source.revision = true, 2020

	for name, c := range map[string]struct {
		old            setAside
		shard          shardData
		roomy, cramped fate
	}{
		"of a member that was replaced":          {at(2000, 2010), served, stays, goes},
		"of a former incarnation":                {at(1000, 1050), served, stays, goesIfInherited},
		"of a former incarnation in memory":      {at(1000, 1050), memory, goes, goes},
		"behind the database of a founder":       {at(2000, 2020), source, stays, goes},
		"ahead of the database of a founder":     {at(2000, 2021), source, stays, stays},
		"of a later incarnation":                 {at(3000, 3010), served, stays, stays},
		"of another plane":                       {foreign, served, stays, stays},
		"without a label":                        {setAside{}, served, stays, stays},
		"when nothing is known of the shard yet": {at(1000, 1050), shardData{}, stays, stays},
	} {
		got := []fate{decideFate(c.old, c.shard, true), decideFate(c.old, c.shard, false)}
		NewWithT(t).Expect(got).To(Equal([]fate{c.roomy, c.cramped}), name)
	}
}

func TestTheFirstFormatOfAnInheritance(t *testing.T) {
	g, inherited := NewWithT(t), inheritance{}
	inherited.note([]byte("shardplane/inherited/OLD"), []byte(`{"format":1,"term":3,"index":80}`))
	inherited.note([]byte("shardplane/inherited/LATER"), []byte(`{"format":2,"term":9,"index":900}`))
	g.Expect(inherited).To(Equal(inheritance{"OLD": {Format: 1, Term: 3, Index: 80}}))

	for end, covered := range map[logEnd]bool{
		{Term: 3, Index: 80}: true, {Term: 3, Index: 81}: false, {Term: 2, Index: 90}: true, {Term: 4, Index: 70}: false,
	} {
		g.Expect(inherited["OLD"].covers(end)).To(Equal(covered), "%+v", end)
	}
}
