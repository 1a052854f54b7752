// Package heal finds a shard's faults and cures those that it can without risking data. For the
// others it says what a person must decide.
//
// Next is pure: it turns one Observation into one Step. A Healer observes and takes the
// steps, for package reconcile. Progress is in the record and in etcd, so a caller may die anywhere.
//
// A member that is merely empty needs none of this: it joins by itself, in package member.
package heal

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Action is the kind of a Step.
type Action string

// The actions.
const (
	None Action = ""
	// Update changes the record.
	Update Action = "amend"
	// Restart has a member prepared again. Abandon does so without waiting for its node, and
	// Discard gives up its volume too.
	Restart Action = "restart"
	Abandon Action = "abandon"
	Discard Action = "discard"

	MoveLeader Action = "move-leader"
	Remove     Action = "remove"
	Disarm     Action = "disarm"
	// Reclaim compacts the history and defragments every member.
	Reclaim Action = "reclaim"
	// Compare takes the members' hashes.
	Compare Action = "compare"
	// StartControllers lets them run again, unless an apiserver still answers from the former data.
	StartControllers Action = "start-controllers"
	// AddCompactionKey writes the key without which a running apiserver panics.
	AddCompactionKey Action = "add-compaction-key"
)

// Step is the one thing to do next, and what is to be said of the shard meanwhile.
type Step struct {
	Action Action
	Finding
	// Member is the one that is acted on, and Successor the one that it hands leadership to.
	Member, Successor string
	// Record is the shard's after an Update. News is what that change means, if it is worth an Event.
	Record record.Shard
	News   Finding
	Alarms []etcdcluster.Alarm
}

// Finding is a fault, or a cure under way. The zero value means that there is neither.
type Finding struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}

// Reason names a Finding.
type Reason string

// The faults that are being seen to.
const (
	ReplacingMember Reason = "ReplacingMember"
	MemberStranded  Reason = "MemberStranded"
	Rebuilding      Reason = "Rebuilding"
	ReclaimingSpace Reason = "ReclaimingSpace"
	// QuotaAlmostFull is only a warning.
	QuotaAlmostFull Reason = "QuotaAlmostFull"
)

// The faults that wait for a person.
const (
	QuorumLost    Reason = "QuorumLost"
	DataLost      Reason = "DataLost"
	DataCorrupt   Reason = "DataCorrupt"
	DiskFull      Reason = "DiskFull"
	QuotaExceeded Reason = "QuotaExceeded"
)

// The news.
const (
	MemberReplaced    Reason = "MemberReplaced"
	ShardHalted       Reason = "ShardHalted"
	ShardRebuilt      Reason = "ShardRebuilt"
	ShardStartedEmpty Reason = "ShardStartedEmpty"
	RebuildCancelled  Reason = "RebuildCancelled"
	SpaceReclaimed    Reason = "SpaceReclaimed"
)

// Fault reports whether the finding is more than a warning.
func (f Finding) Fault() bool { return f.Reason != "" && f.Reason != QuotaAlmostFull }

// NeedsIntervention reports whether the shard takes no write, and cannot be changed, until a person acts.
func (f Finding) NeedsIntervention() bool {
	return f.Reason == QuorumLost || f.Reason == DataLost || f.Reason == DataCorrupt
}

// UnderWay reports whether the finding is a cure that needs nobody.
func (f Finding) UnderWay() bool {
	return f.Reason == ReplacingMember || f.Reason == Rebuilding || f.Reason == ReclaimingSpace
}

// Status returns the finding as the API has it, or nil.
func (f Finding) Status() *v1alpha1.HealingStatus {
	if f.Reason == "" {
		return nil
	}
	return &v1alpha1.HealingStatus{Reason: string(f.Reason), Message: f.Message}
}

func findingf(reason Reason, format string, args ...any) Finding {
	return Finding{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (s Step) String() string {
	return strings.Join(strings.Fields(fmt.Sprint(s.Action, " ", s.Member, " ", s.Successor, " ", s.Reason)), " ")
}

// A rule returns nil when it has nothing to do and nothing to say.
type rule func(Observation) *Step

// rules are in order of urgency. The first that acts gives the step, and the first that has a
// finding gives that, so a fault that has to wait holds up the cure of no other.
var rules = []rule{
	rebuild,
	moveOnlyMemoryMember,
	lostQuorum,
	whileFormed(restartSuperseded),
	whileFormed(corruption),
	whileFormed(replaceStranded),
	whileFormed(restartRemoved),
	fullDisk,
	whileFormed(replaceCrashing),
	whileFormed(noSpace),
	whileFormed(endReplacement),
	whileFormed(almostFull),
	whileFormed(compareNewcomers),
	whileFormed(missingCompactionKey),
	startControllers,
}

// Next picks the next step.
func Next(s Observation) Step {
	// Whose data it is, is for a person to sort out.
	if s.Built.Phase == record.Founding || s.foreign() {
		return Step{}
	}
	step := applyRules(s)
	if answer := answerRequest(s); answer != nil {
		// A refusal leaves the shard as it is, and so what is said of it.
		answer.Finding = cmp.Or(answer.Finding, step.Finding)
		return *answer
	}
	return step
}

func applyRules(s Observation) Step {
	var first Finding
	for _, r := range rules {
		step := r(s)
		if step == nil {
			continue
		}
		if first.Reason == "" {
			first = step.Finding
		}
		if step.Action != None {
			step.Finding = first
			return *step
		}
	}
	return Step{Finding: first}
}

// whileFormed is for rules that work through a cluster that has a quorum.
func whileFormed(r rule) rule {
	return func(s Observation) *Step {
		if s.Built.Phase != record.Formed || len(s.State.Quorate()) == 0 {
			return nil
		}
		return r(s)
	}
}

func say(f Finding) *Step { return &Step{Finding: f} }

func act(action Action, m Member, f Finding) *Step {
	return &Step{Action: action, Member: m.Name, Finding: f}
}

// amend returns the step that makes a change to the shard's record.
func (s Observation) amend(f, news Finding, change func(*record.Shard)) *Step {
	step := &Step{Action: Update, Finding: f, News: news, Record: s.Built}
	change(&step.Record)
	return step
}
