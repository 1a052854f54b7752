package mover

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/move/fence"
)

const reportInterval = 500 * time.Millisecond

// report publishes progress until it cannot. Its reads also find a source that has frozen, which a watch would not.
func (a *attempt) report(ctx context.Context, term fence.Term) error {
	seen := make([]int64, len(a.streams))
	var most int64
	return wait.PollUntilContextCancel(ctx, reportInterval, true, func(ctx context.Context) (bool, error) {
		var keys, lag int64
		// The copy is current if it has all that the sources had at the last report.
		current := a.filled.Load()
		for i, s := range a.streams {
			revision, err := etcdcluster.Revision(ctx, s.Source)
			if err != nil {
				return false, fmt.Errorf("shard %s: %w", s.Name, err)
			}
			applied := s.Applied()
			if current = current && applied >= cmp.Or(seen[i], revision); applied > 0 {
				lag += max(0, revision-applied)
			}
			keys, seen[i] = keys+s.Keys(), revision
		}
		if current || most > 0 && keys > most {
			a.advanced.Store(true)
		}
		most = max(most, keys)
		return false, term.Report(ctx, a.note(func(p *fence.Progress) {
			if p.Keys, p.Lag = keys, lag; p.Problem == a.problem && a.advanced.Load() {
				p.Problem = ""
			}
		}), current)
	})
}
