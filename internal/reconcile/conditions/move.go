package conditions

import (
	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/status"
)

func moving(f Facts) *Problem {
	if !status.Moving(f.Move) || moveBlocked(f) != nil {
		return nil
	}
	return &Problem{Reason: v1alpha1.ReasonMoving, Message: status.DescribeMove(f.Move)}
}

func moveBlocked(f Facts) *Problem {
	if f.Move == nil || f.Move.Phase != v1alpha1.MoveBlocked {
		return nil
	}
	return &Problem{Reason: v1alpha1.ReasonMoveBlocked, Message: status.DescribeMove(f.Move)}
}
