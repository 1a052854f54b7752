package tend

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/controller/jobs"
	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/kube/podnet"
)

// Defragment returns the job that answers one request, whatever the thresholds say.
func (s Shard) Defragment(request string) jobs.Job[v1alpha1.RequestStatus] {
	return func(ctx context.Context, _ v1alpha1.RequestStatus) (v1alpha1.RequestStatus, time.Duration) {
		cluster := s.cluster()
		var results []defrag.Result
		err := s.lock("defrag").Hold(ctx, func(ctx context.Context) error {
			// Its Service then has only the first member, whose drain would leave none.
			now, err := host{s}.Shard(ctx)
			if err != nil {
				return err
			}
			if now.Record.Shard(s.Built.Name).Shrinking() {
				return errors.New("it is shrinking to one member; ask again once that is done")
			}
			results, err = podnet.DefragTarget(cluster, defrag.Thresholds{}).Run(ctx)
			return err
		})
		answer := v1alpha1.RequestStatus{Request: request, Phase: v1alpha1.RequestSucceeded, Message: defrag.Summary(results)}
		kind, reason := corev1.EventTypeNormal, "Defragmented"
		if err != nil {
			kind, reason = corev1.EventTypeWarning, "DefragFailed"
			answer.Phase, answer.Message = v1alpha1.RequestFailed, err.Error()
			if len(results) > 0 {
				answer.Message += "; before that, " + defrag.Summary(results)
			}
		}
		if ctx.Err() == nil {
			s.tell(kind, reason, "%s", answer.Message)
		}
		return answer, 0
	}
}
