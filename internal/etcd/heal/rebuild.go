package heal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// rebuild takes a halted shard to its next incarnation. Every member of the former one is stopped
// before the founder is ordered to start, so no two histories ever take writes.
func rebuild(s Observation) *Step {
	switch s.Built.Phase {
	case record.Halted:
		step := s.whileHalted()
		// Nothing of the shard runs, and the other kinds must not wait for a person.
		if step.Action == None && step.NeedsIntervention() && s.Built.Controllers == record.ControllersStopped {
			return s.releaseControllers(step.Finding)
		}
		return step
	case record.Rebuilding:
		return s.whileRebuilding()
	case record.Founding, record.Formed:
	}
	return nil
}

func (s Observation) whileHalted() *Step {
	if s.State.Available() && !s.Built.Rebuild.Corrupt && s.State.Identity().Incarnation.StartRevision >= s.Built.Incarnation.StartRevision {
		step := s.cancel("it has a quorum, so it is left as it is")
		// It may be that of a founder whose order came too late to be called off.
		seen := s.State.Identity().Incarnation
		step.Record.Rebuilt = s.Built.Rebuilt || seen.Token != s.Built.Incarnation.Token
		step.Record.Reincarnate(seen)
		return step
	}
	if step := s.awaitUnreachable(); step != nil {
		return step
	}
	all, from, spared := s.members(), s.Built.Rebuild.From, s.spared()
	stopping := findingf(Rebuilding, "its members are being stopped, so that it can be rebuilt")
	if step := stop(all.where(func(m Member) bool { return len(spared.named(m.Name)) == 0 }), stopping); step != nil {
		return step
	}
	halted := all.where(func(m Member) bool { return m.waiting() && m.Disk.Halted })
	awaited := all.where(func(m Member) bool {
		switch {
		case len(halted.named(m.Name))+len(spared.named(m.Name)) > 0 || m.stranded() && m.Name != from:
			return false
		case m.Started || m.Answers:
			return true
		}
		// It does not run, and may not start. All that it could add is its data.
		return from == m.Name || from == v1alpha1.RecoverFromNewest && !m.Volatile
	})
	if len(awaited) > 0 || len(halted) == 0 {
		return say(findingf(Rebuilding, "it is rebuilt once its members have stopped and said what they hold; %s", s.describeAwaited(awaited)))
	}
	// With the others stopped, it has a quorum only as the sole voter, and could take writes beside the founder.
	if len(spared) > 0 && spared[0].Quorate {
		return act(Restart, spared[0], stopping)
	}
	return s.order(halted, spared)
}

// stop returns the next step that keeps members from serving, if any may still do so.
func stop(all members, f Finding) *Step {
	for _, m := range all {
		switch {
		case m.stranded() && m.Adrift:
			return act(Abandon, m, f)
		case (m.Started || m.Answers) && !m.Stopping:
			return act(Restart, m, f)
		}
	}
	return nil
}

// spared is the one member, if any, that goes on running because a restart would cost its data.
// Alone it has no quorum, and the founder copies from it.
func (s Observation) spared() members {
	from := s.Built.Rebuild.From
	running := s.members().where(func(m Member) bool {
		return m.Volatile && m.Answers && !m.Stopping && (from == m.Name || from == v1alpha1.RecoverFromNewest)
	})
	if len(running) == 0 || len(s.State) == 1 {
		return nil
	}
	return members{s.newest(running)}
}

func (s Observation) describeAwaited(awaited members) string {
	if len(awaited) == 0 {
		return "none has started yet"
	}
	return awaited.describe(func(m Member) string {
		switch {
		case m.Stranded != "" && m.Answers:
			return m.Stranded + ", and still answers; end it, or delete its pod by force once it cannot serve"
		case m.Started:
			return "is stopping"
		}
		return fmt.Sprintf("has not said yet (%s goes on without it)", s.recover("--from", "MEMBER"))
	})
}

// order picks the data, and the member that founds with it.
func (s Observation) order(halted, spared members) *Step {
	from := s.Built.Rebuild.From
	sources := slices.Concat(spared, halted.where(func(m Member) bool {
		ours := m.Disk.Identity == nil || s.Identity.Check(m.Disk.Identity) == nil
		return m.Disk.HasData && ours && (from == m.Name || from == v1alpha1.RecoverFromNewest)
	}))
	order, founder := record.Order{Incarnation: s.Next}, halted[0]
	switch {
	case len(sources) > 0:
		source := s.newest(sources)
		order.Source, order.Revision = source.Name, source.revision()
		if source.waiting() {
			founder = source
		}
	case from != v1alpha1.RecoverEmpty && !s.inMemory():
		return s.giveUp(halted)
	}
	if step := s.stopControllers(); step != nil {
		return step
	}
	for _, m := range s.members() {
		order.Incarnation = order.Incarnation.Above(m.revision())
	}
	order.Founder, order.Ticket = founder.Name, founder.Disk.Ticket
	return s.amend(rebuilding(order), Finding{}, func(built *record.Shard) {
		built.Phase, built.Rebuild.Order, built.Ordered = record.Rebuilding, order, order.Incarnation
	})
}

// giveUp leaves a shard that has nothing to be rebuilt from. A restored one stays halted, because
// whatever volumes it may yet get are of different moments.
func (s Observation) giveUp(halted members) *Step {
	if named := halted.named(s.Built.Rebuild.From); len(named) > 0 {
		halted = named
	}
	losses := halted.describe(func(m Member) string {
		switch {
		case m.Disk.Damage != "":
			return "is damaged, as " + m.Disk.Damage
		case m.Disk.HasData:
			return "has another shard's data"
		}
		return "is empty"
	})
	switch {
	case s.Built.Rebuild.Cause != record.Restored:
		return s.cancel("there is nothing to rebuild it from: " + losses)
	case s.Built.Recover.Phase == v1alpha1.RequestRunning:
		step := s.cancel("there is nothing to rebuild it from: " + losses)
		step.Record.Halt(record.Restored, v1alpha1.RecoverFromNewest, s.Now)
		return step
	}
	return say(dataLost(losses))
}

func (s Observation) cancel(because string) *Step {
	return s.conclude(v1alpha1.RequestFailed, Finding{RebuildCancelled, because})
}

func (s Observation) conclude(outcome v1alpha1.RequestPhase, news Finding) *Step {
	return s.amend(Finding{}, news, func(built *record.Shard) {
		built.Phase, built.Rebuild = record.Formed, record.Rebuild{}
		if built.Recover.Phase == v1alpha1.RequestRunning {
			built.Recover.Phase, built.Recover.Message = outcome, news.Message
		}
	})
}

func rebuilding(order record.Order) Finding {
	if order.Source == "" {
		return findingf(Rebuilding, "%s is starting it again, empty", order.Founder)
	}
	return findingf(Rebuilding, "%s is starting it again with the data of %s", order.Founder, order.Source)
}

func (s Observation) whileRebuilding() *Step {
	all, order := s.members(), s.Built.Rebuild.Order
	founders, finding := all.named(order.Founder), rebuilding(order)
	if len(founders) == 0 || s.void(founders[0]) {
		return s.amend(finding, Finding{}, func(built *record.Shard) { built.Phase, built.Rebuild.Order = record.Halted, record.Order{} })
	}
	founder := founders[0]
	others := all.where(func(m Member) bool { return m.Name != founder.Name && (founder.Quorate || m.Name != order.Source) })
	if step := stop(others, finding); step != nil {
		return step
	}
	stuck := true
	switch {
	case founder.waiting() && !founder.Disk.Halted:
		finding.Message += "; " + founder.Disk.Waiting
	case founder.crashing():
		finding = findingf(QuorumLost, "%s keeps crashing on the rebuilt data; %s tries again", founder.Name, s.recover())
	case founder.stranded():
		finding.Message += ", but " + founder.Stranded
	default:
		stuck = false
	}
	// The other kinds must not wait for a person. If the founder gets going after all, they are stopped again.
	if stuck && s.Built.Controllers == record.ControllersStopped && s.Now.Sub(order.Incarnation.Since) > founderPatience {
		return s.releaseControllers(finding)
	}
	if !founder.Quorate || len(others.where(func(m Member) bool { return m.Started || m.Answers })) > 0 {
		return say(finding)
	}
	step := s.conclude(v1alpha1.RequestSucceeded, s.rebuilt(order))
	step.Record.Rebuilt = true
	step.Record.Reincarnate(order.Incarnation)
	return step
}

// void reports whether the order can no longer be carried out.
func (s Observation) void(founder Member) bool {
	order := s.Built.Rebuild.Order
	switch {
	case founder.Quorate:
		return founder.Identity.Incarnation.Token != order.Incarnation.Token
	case founder.stranded():
		// It may have taken writes already.
		return s.inMemory() || s.Now.Sub(founder.StrandedSince) >= s.Policy.ReplaceAfter
	case founder.crashing():
		return founder.Volatile
	case !founder.waiting():
		return false
	case founder.Disk.Ticket != order.Ticket:
		return true
	case order.Source == founder.Name:
		return !founder.Disk.HasData
	}
	return order.Source != "" && !s.State.Member(order.Source).Answers
}

func (s Observation) rebuilt(order record.Order) Finding {
	kinds := "objects"
	if len(s.Built.Kinds) > 0 {
		kinds = strings.Join(s.Built.Kinds, ", ")
	}
	if order.Source == "" {
		return findingf(ShardStartedEmpty, "it started again empty, so its %s are gone; watchers list again", kinds)
	}
	return findingf(ShardRebuilt, "it was rebuilt from %s, %s; any later write of its %s that only the other members had is gone; watchers list again",
		order.Source, atRevision(order.Revision), kinds)
}
