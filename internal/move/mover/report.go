package mover

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/move/fence"
)

const reportInterval = 250 * time.Millisecond

// report publishes progress until it cannot. Its reads also find a source that has frozen, which a watch would not.
func (a *attempt) report(ctx context.Context, term fence.Term) error {
	return wait.PollUntilContextCancel(ctx, reportInterval, true, func(ctx context.Context) (bool, error) {
		revisions := map[string]int64{}
		for _, s := range a.sources {
			revision, err := etcdcluster.Revision(ctx, s.hold.Conn)
			if err != nil {
				return false, fmt.Errorf("shard %s: %w", s.Name, err)
			}
			revisions[s.Name] = revision
		}
		return false, term.Report(ctx, a.note(func(p *fence.Progress) {
			p.Keys, p.Lag = a.compared(), 0
			for _, s := range a.streams {
				if applied := s.Applied(); applied > 0 {
					p.Lag += max(0, revisions[s.Name]-applied)
				}
			}
			if a.advanced.Load() {
				p.Problem = ""
			}
		}))
	})
}

// compared needs mu.
func (a *attempt) compared() (keys int64) {
	for _, s := range a.streams {
		keys += s.Keys()
	}
	return keys
}
