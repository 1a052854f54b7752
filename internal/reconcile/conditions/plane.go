package conditions

import "github.com/shardplane/shardplane/api/v1alpha1"

func refused(f Facts) *Problem { return f.Refused }

func failed(f Facts) *Problem { return f.Failed }

func unsupported(f Facts) *Problem {
	if len(f.Unsupported) == 0 {
		return nil
	}
	return &Problem{Reason: v1alpha1.ReasonUnsupportedField, Message: f.Unsupported.ToAggregate().Error()}
}

func deleting(f Facts) *Problem {
	if !f.Deleting {
		return nil
	}
	return &Problem{Reason: reasonDeleting, Message: "the plane is being deleted"}
}

func notBuilt(f Facts) *Problem {
	switch {
	case len(f.Shards) > 0:
		return nil
	case f.Refused != nil:
		return f.Refused
	case f.Failed != nil:
		return f.Failed
	}
	return &Problem{Reason: "NotStarted", Message: "nothing has been made for this plane yet"}
}

func offline(f Facts) *Problem { return f.Offline }

func unsupervised(f Facts) *Problem {
	if f.Offline == nil || f.Offline.Reason != ReasonSupervisorGone {
		return nil
	}
	return f.Offline
}
