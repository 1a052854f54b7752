package heal

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/runbook"
)

// defaultReplaceAfter outlasts a reboot, and the six minutes after which Kubernetes moves a volume itself.
const defaultReplaceAfter = 15 * time.Minute

// Policy is what a spec and a runtime allow.
type Policy struct {
	ReplaceAfter time.Duration
	// RebuildAlone lets a shard on volumes be rebuilt with no request.
	RebuildAlone bool
	// Settle is how long the newest member must have run before hashes are compared, so that a
	// rollout causes one comparison.
	Settle time.Duration
}

// PolicyOf returns a spec's.
func PolicyOf(spec v1alpha1.Healing, settle time.Duration) Policy {
	p := Policy{ReplaceAfter: defaultReplaceAfter, RebuildAlone: spec.OnQuorumLoss == v1alpha1.RebuildOnQuorumLoss, Settle: settle}
	if spec.ReplaceAfter != nil {
		p.ReplaceAfter = spec.ReplaceAfter.Duration
	}
	return p
}

// Process is the runtime's view of a member.
type Process struct {
	// Instance tells this run of the member from the next, and Since is when it began.
	Instance string
	Since    time.Time
	// Started is true once the member is past being prepared, whether or not etcd runs just now.
	Started bool
	// Stopping is true from when it is told to end until it has.
	Stopping bool
	// Serving is true when the runtime itself sees it serve.
	Serving bool
	// Volatile is true when a restart empties its volume.
	Volatile bool
	// Claimed is true when a volume from before its move to memory is left, which may hold the data.
	Claimed bool
	// Crashing is true when etcd keeps ending, with settings that have worked before.
	Crashing bool
	// Stranded completes a sentence about a member whose node or volume has been gone since StrandedSince.
	Stranded      string
	StrandedSince time.Time
	// Adrift is true when it is the node, where the member may run on unseen.
	Adrift bool
	// Disk is nil if the member did not say.
	Disk *member.Disk
}

// Observation is a shard at one moment.
type Observation struct {
	Now    time.Time
	Policy Policy
	Target runbook.Target
	// Built is the shard's part of the record. It is read before the Processes, and they before the State.
	Built record.Shard
	// Identity is what its members must say that they are, and Next the incarnation that a rebuild would begin.
	Identity record.Identity
	Next     record.Incarnation
	// Request is the latest to recover the shard, answered or not.
	Request   string
	Processes []Process
	State     etcdcluster.State

	// The rest is remembered from earlier looks. To forget it only delays a step, or repeats one.

	// DownSince is when the shard was first seen without a quorum.
	DownSince time.Time
	// SurvivorSince is since when some member that may have data has been within reach.
	SurvivorSince time.Time
	// RebuiltSince is when it was first seen Formed while the controllers are stopped for it.
	RebuiltSince time.Time
	// Founders is true when the members have run since they founded the shard with no data.
	Founders bool
	// Compared is true when the members that have a quorum now were asked for their Hashes, which
	// are nil if that failed.
	Compared bool
	Hashes   map[string]uint32
	// Reclaimed is true when space was reclaimed so lately that doing it again would gain nothing.
	Reclaimed bool
	// Largest names the kinds that took the most space then.
	Largest string
	// Queued is true when the fleet has no room for another replacement.
	Queued bool
}

// Member joins the two views of one member.
type Member struct {
	etcdcluster.MemberState
	Process
}

type members []Member

func (s Observation) members() members {
	all := make(members, len(s.State))
	for i := range all {
		all[i] = Member{s.State[i], s.Processes[i]}
	}
	return all
}

func (all members) where(is func(Member) bool) members {
	return slices.DeleteFunc(slices.Clone(all), func(m Member) bool { return !is(m) })
}

func (all members) named(name string) members {
	return all.where(func(m Member) bool { return m.Name == name })
}

func (all members) describe(text func(Member) string) string {
	parts := make([]string, len(all))
	for i, m := range all {
		parts[i] = m.Name + " " + text(m)
	}
	return strings.Join(parts, "; ")
}

// newest is the member whose log is furthest ahead, and so has all that any of the others knew to be committed.
func (s Observation) newest(all members) Member {
	return slices.MaxFunc(all, func(a, b Member) int {
		x, y := s.position(a), s.position(b)
		return cmp.Or(cmp.Compare(x.incarnation, y.incarnation), cmp.Compare(x.term, y.term), cmp.Compare(x.index, y.index))
	})
}

type position struct {
	incarnation int64
	term, index uint64
}

func (s Observation) position(m Member) position {
	if !m.waiting() {
		return position{incarnation: s.Built.Incarnation.StartRevision, term: m.Term, index: m.AppliedIndex}
	}
	p := position{term: m.Disk.Term, index: m.Disk.Index}
	if m.Disk.Identity != nil {
		p.incarnation = m.Disk.Identity.Incarnation.StartRevision
	}
	return p
}

func (m Member) revision() int64 {
	if m.Answers || m.Disk == nil {
		return m.Revision
	}
	return m.Disk.Revision
}

// waiting reports whether the member is being kept from starting, and has said what it holds.
func (m Member) waiting() bool {
	return !m.Started && !m.Stopping && m.Disk != nil && m.Disk.Ticket != ""
}

// stranded leaves out a member that answers: its node may be out of touch, but it is not gone.
func (m Member) stranded() bool { return m.Stranded != "" && !m.Answers }

func (m Member) crashing() bool { return m.Crashing && !m.Answers && !m.Stopping && !m.stranded() }

// DiskFull reports whether its volume has no room for etcd's next log segment.
func (m Member) DiskFull() bool { return m.Disk != nil && m.Disk.FreeBytes < defrag.LogSegment }

// inMemory reports whether the shard's author has agreed to lose its data.
func (s Observation) inMemory() bool {
	return s.Built.Storage.Type == v1alpha1.EmptyDir && !slices.ContainsFunc(s.Processes, func(p Process) bool { return p.Claimed })
}

// foreign reports whether members with a quorum hold another shard's data.
func (s Observation) foreign() bool {
	return slices.ContainsFunc(s.State.Quorate(), func(m etcdcluster.MemberState) bool { return s.Identity.Check(m.Identity) != nil })
}

// canSpare reports whether the shard has its quorum and its data without a member, alarm or not.
func (s Observation) canSpare(name string) bool {
	state := slices.Clone(s.State)
	for i := range state {
		state[i].Healthy = state[i].Quorate && !s.Processes[i].Stopping
	}
	return !s.Built.Shrinking() && state.HasCopiesBeside(name)
}

// recover returns the command that asks for a rebuild of the shard.
func (s Observation) recover(flags ...string) string {
	return s.Target.Command("recover", append([]string{"--shard", s.Built.Name}, flags...)...)
}
