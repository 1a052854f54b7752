package heal

import (
	"time"

	"github.com/shardplane/shardplane/internal/plane/record"
)

// retryAfter keeps a member that fails for another cause than its data from being replaced over and over.
const retryAfter = 5 * time.Minute

// replace takes a member out of the cluster. It joins again as any member does that has no seat.
// The intent is recorded first, with the seat, so that the seat of its successor is never taken.
func (s Observation) replace(m Member, because string, stranded bool) *Step {
	seat, seated := s.State.Seat(m.Name)
	begun, finding := s.Built.Replacing, findingf(ReplacingMember, "%s %s, so it is being replaced", m.Name, because)
	if begun.Member != m.Name || seated && begun.ID != seat.ID || begun.Stranded != stranded {
		if !stranded && seat.Learner && s.Now.Sub(begun.Since) < retryAfter {
			return nil
		}
		return s.amend(finding, finding, func(built *record.Shard) {
			built.Replacing = record.Replacement{Member: m.Name, ID: seat.ID, Because: because, Stranded: stranded, Since: s.Now.UTC().Truncate(time.Second)}
		})
	}
	// A learner's seat harms nobody, and another learner may be counting on it.
	if stranded && (!seated || seat.Learner) {
		return act(Discard, m, finding)
	}
	for _, other := range s.State.Quorate() {
		if m.Leader && other.Name != m.Name {
			return &Step{Action: MoveLeader, Member: m.Name, Successor: other.Name, Finding: finding}
		}
	}
	return act(Remove, m, finding)
}

// replaceStranded gives up a member whose node or volume is gone for good.
func replaceStranded(s Observation) *Step {
	stranded := s.members().where(Member.stranded)
	if begun := stranded.named(s.Built.Replacing.Member); len(begun) > 0 {
		stranded = begun
	}
	if len(stranded) == 0 {
		return nil
	}
	m := stranded[0]
	due := m.StrandedSince.Add(s.Policy.ReplaceAfter)
	switch {
	case s.Now.Before(due):
		return say(findingf(MemberStranded, "%s %s; it is replaced at %s unless it comes back", m.Name, m.Stranded, due.UTC().Format(time.RFC3339)))
	case !s.canSpare(m.Name):
		return say(findingf(MemberStranded, "%s %s; it is replaced once every other member serves", m.Name, m.Stranded))
	case s.Queued && !s.Built.Replacing.Stranded:
		return say(findingf(MemberStranded, "%s %s; it is replaced once the operator has fewer replacements under way", m.Name, m.Stranded))
	}
	return s.replace(m, m.Stranded, true)
}

// restartRemoved has a member that lost its seat prepared again. A container's restart does not do that.
func restartRemoved(s Observation) *Step {
	for _, m := range s.members() {
		if _, seated := s.State.Seat(m.Name); !seated && m.Started && !m.Stopping && !m.stranded() && !s.Built.Shrinking() && !s.State.Split() {
			if s.Built.Replacing.Member != m.Name {
				return s.replace(m, "has lost its seat", false)
			}
			return act(Restart, m, s.replacing())
		}
	}
	return nil
}

// restartSuperseded stops a member of a former incarnation that a rebuild has missed.
func restartSuperseded(s Observation) *Step {
	all := s.members()
	present := all.where(func(m Member) bool { return m.Quorate && m.Identity.Incarnation.Token == s.Built.Incarnation.Token })
	if !s.Built.Rebuilt || len(present) == 0 {
		return nil
	}
	for _, m := range all.where(func(m Member) bool { return m.Answers && !m.Stopping && m.ClusterID != present[0].ClusterID }) {
		return act(Restart, m, findingf(ReplacingMember, "%s is from before the shard was rebuilt, so it joins anew", m.Name))
	}
	return nil
}

// replaceCrashing takes a member that etcd cannot run on for damaged.
func replaceCrashing(s Observation) *Step {
	for _, m := range s.members().where(Member.crashing) {
		switch _, seated := s.State.Seat(m.Name); {
		case !seated || m.DiskFull() && !m.Volatile || !s.canSpare(m.Name):
		case !s.Compared && len(s.State.Quorate()) > 1:
			// If the other two differ, its data may be the only way to tell which is right.
			return &Step{Action: Compare}
		case !s.differ():
			return s.replace(m, "keeps crashing", false)
		}
	}
	return nil
}

func endReplacement(s Observation) *Step {
	begun := s.Built.Replacing
	switch {
	case begun.Member == "":
		return nil
	case !s.State.AllHealthy() && !s.Built.Shrinking():
		return say(s.replacing())
	}
	var news Finding
	if seat, _ := s.State.Seat(begun.Member); seat.ID != begun.ID {
		news = findingf(MemberReplaced, "%s votes again, with a new copy of the data", begun.Member)
	}
	return s.amend(Finding{}, news, func(built *record.Shard) { built.Replacing = record.Replacement{} })
}

func (s Observation) replacing() Finding {
	if begun := s.Built.Replacing; begun.Member != "" {
		return findingf(ReplacingMember, "%s %s, so it is being replaced", begun.Member, begun.Because)
	}
	return Finding{}
}

// moveOnlyMemoryMember waits for nothing but the cluster's own verdict on the node. By then no
// apiserver has a connection to the member left, and the new one founds an incarnation by itself.
func moveOnlyMemoryMember(s Observation) *Step {
	all := s.members()
	if m := all[0]; len(all) == 1 && s.Built.Phase == record.Formed && s.inMemory() && m.Volatile && m.stranded() {
		return act(Abandon, m, findingf(ReplacingMember, "%s %s, so it starts empty elsewhere", m.Name, m.Stranded))
	}
	return nil
}
