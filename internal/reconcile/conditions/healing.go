package conditions

import "github.com/shardplane/shardplane/api/v1alpha1"

// faulty is for any fault that package heal finds. needsIntervention and healing are for some of them.
func faulty(s Shard) *Problem { return findingIf(s.Report.Finding.Fault(), s) }

func needsIntervention(s Shard) *Problem { return findingIf(s.Report.Finding.NeedsIntervention(), s) }

func healing(s Shard) *Problem { return findingIf(s.Report.Finding.UnderWay(), s) }

func findingIf(such bool, s Shard) *Problem {
	if !such {
		return nil
	}
	problem := &Problem{Reason: string(s.Report.Finding.Reason), Message: s.Report.Finding.Message}
	if s.Report.Finding.UnderWay() && s.Healing.Failure != "" {
		problem.Message += "; the last try failed: " + s.Healing.Failure
	}
	return problem
}

// warning is what Degraded says while it is false.
func warning(s Shard) *Problem { return findingIf(s.Report.Finding.Reason != "", s) }

func healingStatus(s Shard, f Facts) *v1alpha1.HealingStatus {
	status := s.Report.Finding.Status()
	if status == nil {
		return nil
	}
	if status.Message = clip(status.Message); f.PausedUntil != "" && s.Report.Finding.UnderWay() {
		status.Message += "; that waits while the plane is paused"
	}
	return status
}
