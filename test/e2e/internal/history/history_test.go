package history

import (
	"slices"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
)

// rollout is a good history: ten seconds with a write every 100 ms, two restarts and one transfer.
func rollout() Shard {
	start := time.Unix(0, 0)
	traffic := Traffic{Kind: "leases", Start: start, End: start.Add(10 * time.Second), Stored: sets.New[string]()}
	for i := range 100 {
		sent := start.Add(time.Duration(i) * 100 * time.Millisecond)
		traffic.Writes = append(traffic.Writes, Write{Name: strconv.Itoa(i), Sent: sent, Done: sent.Add(time.Millisecond)})
		traffic.Stored.Insert(strconv.Itoa(i))
	}
	return Shard{
		Name:      "s",
		Before:    Shape{Members: 3, ClusterID: 1, Term: 2},
		After:     Shape{Members: 3, ClusterID: 1, Term: 3},
		Traffic:   []Traffic{traffic},
		Pods:      []PodState{{"a", true}, {"b", true}, {"c", true}, {"a", false}, {"a", false}, {"a", true}, {"b", false}, {"b", true}},
		Transfers: sets.New[uint64](3),
	}
}

type change func(*Shard)

func lose(from, to int) change {
	return func(s *Shard) {
		for _, w := range s.Traffic[0].Writes[from:to] {
			s.Traffic[0].Stored.Delete(w.Name)
		}
	}
}

func fail(from, to int) change {
	return func(s *Shard) {
		for i := from; i < to; i++ {
			s.Traffic[0].Writes[i].Failure = "timeout"
		}
	}
}

func single(s *Shard)    { s.Before.Members, s.After.Members = 1, 1 }
func inMemory(s *Shard)  { s.Before.InMemory, s.After.InMemory = true, true }
func announced(s *Shard) { s.LossAnnounced = true }
func refounded(s *Shard) { s.After.ClusterID++ }

func TestFaults(t *testing.T) {
	for name, c := range map[string]struct {
		changes []change
		fault   string
	}{
		"a clean rollout":             {},
		"a failed write is missing":   {changes: []change{fail(5, 6), lose(5, 6)}},
		"a gap of just the limit":     {changes: []change{fail(10, 29)}},
		"writes in any order":         {changes: []change{func(s *Shard) { slices.Reverse(s.Traffic[0].Writes) }}},
		"an outage of one member":     {changes: []change{single, fail(10, 80), func(s *Shard) { s.After.Term = 9 }}},
		"an announced loss in memory": {changes: []change{single, inMemory, refounded, announced, lose(0, 50)}},

		"a lost write":                   {[]change{lose(7, 8)}, "1 acknowledged leases are lost, first 7"},
		"a loss on a single volume":      {[]change{single, announced, lose(0, 50)}, "50 acknowledged leases are lost"},
		"a loss among three in memory":   {[]change{inMemory, announced, lose(0, 50)}, "are lost"},
		"a loss on the way from memory":  {[]change{single, announced, lose(0, 50), func(s *Shard) { s.Before.InMemory = true }}, "are lost"},
		"a silent loss in memory":        {[]change{single, inMemory, lose(0, 50)}, "no Event"},
		"a silent new start in memory":   {[]change{single, inMemory, refounded}, "no Event"},
		"a loss after the new start":     {[]change{single, inMemory, announced, lose(0, 50), lose(70, 71)}, "lost, first 70"},
		"another cluster":                {[]change{refounded}, "another cluster"},
		"a gap":                          {[]change{fail(10, 30)}, "for 2.1s"},
		"a gap at the start":             {[]change{fail(0, 30)}, "for 3.001s"},
		"a gap at the end":               {[]change{fail(70, 100)}, "for 3.099s"},
		"thin traffic":                   {[]change{single, fail(9, 100)}, "too few"},
		"writers that stopped":           {[]change{func(s *Shard) { s.Traffic[0].Exhausted = true }}, "stopped early"},
		"two members down":               {[]change{func(s *Shard) { s.Pods = slices.Delete(s.Pods, 5, 6) }}, "a and b were down"},
		"an election":                    {[]change{func(s *Shard) { s.After.Term++ }}, "term 4 began"},
		"an old transfer excuses no one": {[]change{func(s *Shard) { s.Transfers = sets.New[uint64](2) }}, "term 3 began"},
		"unwatched pods":                 {[]change{func(s *Shard) { s.Pods = nil }}, "not seen"},
		"unread terms":                   {[]change{func(s *Shard) { s.After.Term = 0 }}, "not seen"},
	} {
		t.Run(name, func(t *testing.T) {
			g, s := NewWithT(t), rollout()
			for _, change := range c.changes {
				change(&s)
			}
			if c.fault == "" {
				g.Expect(s.Faults()).To(BeEmpty())
			} else {
				g.Expect(s.Faults()).To(ConsistOf(ContainSubstring(c.fault)))
			}
		})
	}
}

func TestReport(t *testing.T) {
	s := rollout()
	fail(10, 14)(&s)
	NewWithT(t).Expect(s.Report()).To(Equal([]string{
		"shard s: at most 1 down, raft term 2 to 3",
		"shard s (members: 3 to 3), leases: 96 acknowledged, 0 lost, longest gap 500ms, 4 failed; 4 × timeout",
	}))
}

func TestTransfer(t *testing.T) {
	g := NewWithT(t)
	term, found := Transfer(`{"logger":"raft","msg":"8e9e [term 4] received MsgTimeoutNow from 91bc and starts an election to get leadership."}`)
	g.Expect(found).To(BeTrue())
	g.Expect(term).To(BeEquivalentTo(5))
	_, found = Transfer(`{"logger":"raft","msg":"8e9e is starting a new election at term 4"}`)
	g.Expect(found).To(BeFalse())
}
