package conditions

import (
	"cmp"

	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/shard"
)

func defaultShardDown(s Shard) *Problem {
	// Only an apiserver can speak for an unmanaged shard, and it is not ready without the default one.
	if s.Record.Name != shard.Default || !s.managed() {
		return nil
	}
	return shardDown(s)
}

func shardDown(s Shard) *Problem {
	switch {
	case s.available():
		return nil
	case !s.managed():
		return &Problem{Reason: "UnmanagedEtcdUnreachable", Message: s.Report.Problem}
	case s.Record.Phase == record.Halted && s.Report.Finding.NeedsIntervention():
		return &Problem{Reason: ReasonNoQuorum, Message: "it is halted until its data is back"}
	case s.Record.Phase == record.Halted || s.Record.Phase == record.Rebuilding:
		return &Problem{Reason: ReasonNoQuorum, Message: "it is being rebuilt"}
	case s.Report.Problem == "":
		return &Problem{Reason: ReasonNoQuorum, Message: "it is being founded"}
	}
	return &Problem{Reason: ReasonNoQuorum, Message: s.Report.Problem}
}

func memberStarting(s Shard) *Problem {
	if !s.Report.Starting {
		return nil
	}
	return problemf("MemberStarting", "%s; no action needed yet", s.Report.Problem)
}

func wrongData(s Shard) *Problem {
	if !s.Report.WrongData {
		return nil
	}
	return &Problem{Reason: ReasonWrongData, Message: s.Report.Problem}
}

func shardFailing(s Shard) *Problem {
	switch {
	case !s.managed() || s.Report.AllHealthy || s.Report.Starting:
		return nil
	case s.Report == observed.Shard{}:
		return nil // it has not been observed yet
	case s.Report.Available:
		return problemf(ReasonMemberUnhealthy, "%s; the shard serves, but cannot lose another member", s.Report.Problem)
	}
	return problemf(ReasonShardUnavailable, "%s; its kinds are not served", s.Report.Problem)
}

// excusedOutage is what Degraded says while a shard or the API is away, and has not yet been so for too long.
func excusedOutage(f Facts) string {
	if !f.completed() || f.Quiesced || f.Offline != nil || f.Deleting || len(f.Shards) == 0 {
		return ""
	}
	if outage := cmp.Or(eachShard(shardDown)(f), noAPIServer(f)); outage != nil {
		return clip("not a fault yet: " + outage.Message)
	}
	return ""
}
