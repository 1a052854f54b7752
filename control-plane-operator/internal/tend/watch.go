package tend

import (
	"context"
	"time"

	"github.com/shardplane/shardplane/control-plane-operator/internal/controller/jobs"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/internal/plane"
)

// Watch returns the job that looks at the shard. It changes nothing.
//
// A look costs a TLS handshake with each member. After one that finds the shard calm, it is enough
// for a while that each sidecar says so. Every pass makes a new job, whose first round is a look.
func (s Shard) Watch() jobs.Job[ShardReport] {
	var calm []string
	var lookedAt time.Time
	return func(ctx context.Context, report ShardReport) (_ ShardReport, again time.Duration) {
		if calm != nil && s.canWait(lookedAt) && s.stillCalm(ctx, calm) {
			return report, whileSettled
		}
		lookedAt = time.Now()
		report, again, calm = s.observe(ctx, report)
		return report, again
	}
}

func (s Shard) stillCalm(ctx context.Context, pods []string) bool {
	ctx, cancel := context.WithTimeout(ctx, sidecarTimeout)
	defer cancel()
	members, dial := plane.PodMembers(s.Shard, s.Namespace), s.Dial.Members(s.Namespace)
	for i, uid := range pods {
		if !podnet.Calm(ctx, dial, members[i], uid) {
			return false
		}
	}
	return true
}
