package heal

import (
	"fmt"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

const (
	// electionGrace lets the members that are left elect a leader, if they can.
	electionGrace = time.Second
	// startGrace is for a member that has just started, and may prove a quorum by itself.
	startGrace = 10 * time.Second
	// doubtGrace is for a shard that has lost one member, while the others may yet find each other.
	doubtGrace = 30 * time.Second
)

// loss completes a sentence about a member that cannot help to a quorum. It is empty for one that may.
func (s Observation) loss(m Member) string {
	switch {
	case m.stranded():
		return m.Stranded
	case m.crashing():
		return "keeps crashing"
	case !m.waiting() || !m.Disk.Held || m.Disk.Halted:
		return ""
	case m.Disk.Damage != "":
		return "is damaged, as " + m.Disk.Damage
	case !m.Disk.HasData:
		return "is empty"
	}
	return "has data that the shard has left behind"
}

// lostQuorum judges a shard that cannot come back as it was.
func lostQuorum(s Observation) *Step {
	all := s.members()
	lost := all.where(func(m Member) bool { return s.loss(m) != "" })
	// Where the runtime sees a member serve, it is we who are cut off.
	serving := all.where(func(m Member) bool { return m.Quorate || m.Serving && s.loss(m) == "" && !m.Answers })
	if s.Built.Phase != record.Formed || len(lost) == 0 || len(serving) > 0 {
		return nil
	}
	down, grace := s.Now.Sub(s.DownSince), doubtGrace
	starting := all.where(func(m Member) bool {
		return s.loss(m) == "" && !m.Answers && (!m.Started || s.Now.Sub(m.Since) < startGrace)
	})
	switch {
	case len(lost) == len(all):
		grace = 0
	case len(lost) > len(all)/2 && (len(starting) == 0 || s.inMemory()):
		grace = electionGrace
	}
	losses := lost.describe(s.loss)
	switch {
	case down < grace:
		return nil
	case s.inMemory():
		return s.halt(record.QuorumLost, v1alpha1.RecoverFromNewest, losses)
	case len(lost.where(Member.DiskFull)) > 0:
		return nil // their data is not lost
	case len(lost.where(func(m Member) bool { return m.waiting() && !m.Disk.HasData })) == len(all):
		// Volumes that are put back must not go on from where they were, which clients are past.
		step := s.halt(record.Restored, v1alpha1.RecoverFromNewest, losses)
		step.Finding, step.News = dataLost(losses), Finding{}
		return step
	}

	return s.awaitConsent(losses)
}

// awaitConsent is for a shard on volumes that can serve again only with a loss, or with its members back.
func (s Observation) awaitConsent(losses string) *Step {
	survivors := s.survivors().where(func(m Member) bool { return !m.crashing() })
	// After an outage of all, the first to return is no survivor yet: the others are likely to follow.
	due := s.goneAt(s.DownSince, s.SurvivorSince)
	byPolicy := s.Policy.RebuildAlone && len(survivors) > 0
	switch {
	case byPolicy && !s.Now.Before(due):
		return s.halt(record.QuorumLost, v1alpha1.RecoverFromNewest, losses)
	case !byPolicy && len(s.unreachable()) > 0:
		return say(s.outOfReach())
	case len(survivors) == 0:
		return say(findingf(QuorumLost, "%s; nothing has been changed; bring a member back, or run %s to look for data that can be read", losses, s.recover()))
	}
	advice := fmt.Sprintf("if the others do not come back, %s rebuilds the shard from it, and loses any write that only they had", s.recover())
	if byPolicy {
		advice = "the shard is rebuilt from it at " + due.UTC().Format(time.RFC3339) + " unless the others come back"
	}
	best := mostAdvanced(survivors)
	return say(findingf(QuorumLost, "%s; nothing has been changed; the survivor is %s, %s; %s", losses, best.Name, atRevision(best.revision()), advice))
}

func atRevision(revision int64) string {
	if revision == 0 {
		return "which does not say its revision"
	}
	return fmt.Sprint("at revision ", revision)
}

func dataLost(losses string) Finding {
	return findingf(DataLost, "%s; the shard once held data, so it is not started empty; restore its volumes from a backup", losses)
}

func (s Observation) halt(cause record.RebuildCause, from, because string) *Step {
	finding := findingf(Rebuilding, "%s; its members are being stopped, so that it can be rebuilt", because)
	return s.amend(finding, Finding{ShardHalted, finding.Message}, func(built *record.Shard) { built.Halt(cause, from, s.Now) })
}

// answerRequest takes up a new request to recover, unless the shard has no need of it.
func answerRequest(s Observation) *Step {
	request := record.Request(s.Request)
	if s.Request == "" || request == s.Built.Recover.Request || s.Built.Phase == record.Rebuilding && len(s.State.Quorate()) > 0 {
		return nil
	}
	from, _, _ := strings.Cut(s.Request, "/")
	answer := v1alpha1.RequestStatus{Request: request, Phase: v1alpha1.RequestFailed}
	corrupt := s.differ() || len(s.State.Alarms(pb.AlarmType_CORRUPT)) > 0
	switch {
	case from != v1alpha1.RecoverFromNewest && from != v1alpha1.RecoverEmpty && len(s.members().named(from)) == 0:
		answer.Message = fmt.Sprintf("it has no member %q; name one, %s or %s", record.Request(from), v1alpha1.RecoverFromNewest, v1alpha1.RecoverEmpty)
	case corrupt && from == v1alpha1.RecoverFromNewest && len(s.State) > 1:
		answer.Message = "its members' data differs, so the newest need not be sound; name the member to trust"
	case s.State.Available() && !corrupt:
		answer.Message = "it has a quorum, so there is nothing to recover from"
	case s.needsUnreachable(from, s.goneAt(s.SurvivorSince)):
		answer.Message = s.refusal()
	default:
		answer.Phase = v1alpha1.RequestRunning
		cause := record.Requested
		if s.Built.Rebuild.Cause == record.Restored {
			cause = record.Restored
		}
		step := s.halt(cause, from, "a recovery was asked for")
		step.Record.Recover, step.Record.Rebuild.Corrupt = answer, corrupt
		if away := s.unreachable(); len(away) == len(s.State) {
			step.Record.Rebuild.Discard = away[0].Name // only a request to start empty gets here
		}
		return step
	}
	return s.amend(Finding{}, Finding{}, func(built *record.Shard) { built.Recover = answer })
}
