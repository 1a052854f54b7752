package status

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// follow plays looks such as "Progressing Complete", which are those of a shard and a component. The last repeats.
func follow(ctx context.Context, parts Parts, patience time.Duration, looks ...string) (string, error) {
	follower := Follower{Step: func(string) {}, Interval: time.Microsecond, Patience: patience, Observe: func(context.Context) ([]Rollout, error) {
		shard, component, answers := strings.Cut(looks[0], " ")
		if len(looks) > 1 {
			looks = looks[1:]
		}
		if !answers {
			return nil, errors.New(shard)
		}
		return []Rollout{
			{Name: "events", Shard: true, Phase: v1alpha1.RolloutPhase(shard), Message: "why"},
			{Name: "kube-scheduler", Phase: v1alpha1.RolloutPhase(component)},
		}, nil
	}}
	rollouts, err := follower.Follow(ctx, parts)
	var out strings.Builder
	err = errors.Join(err, WriteRollouts(&out, rollouts))
	return out.String(), err
}

func TestFollow(t *testing.T) {
	g, ctx, all := NewWithT(t), t.Context(), Parts{}
	g.Expect(follow(ctx, all, time.Hour, "Progressing Complete", "refused", "Held Progressing", "Held Complete", "Stalled Stalled")).
		To(Equal("shard events: Held: why\nkube-scheduler: Complete\n"))
	g.Expect(follow(ctx, Parts{Components: []string{"kube-scheduler"}}, 0, "Stalled Complete")).To(Equal("kube-scheduler: Complete\n"))

	failure := func(_ string, err error) error { return err }
	g.Expect(failure(follow(ctx, all, 0, "Progressing Progressing", "Stalled Progressing"))).To(MatchError("the rollout of shard events is stalled: why"))
	g.Expect(failure(follow(ctx, all, time.Hour, "refused", "Complete Complete"))).To(MatchError("refused"))
	g.Expect(failure(follow(ctx, all, 0, "Progressing Complete", "refused"))).To(MatchError("refused"))
	g.Expect(failure(follow(ctx, Parts{Shards: []string{"kube-scheduler"}}, 0, "Complete Complete"))).
		To(MatchError(`the plane has no managed shard "kube-scheduler"; it has events`))

	ended, cancel := context.WithCancelCause(ctx)
	cancel(errors.New("time is up"))
	g.Expect(failure(follow(ended, all, 0, "Progressing Complete"))).To(MatchError("time is up, and the rollout goes on; shard events: Progressing: why"))
}
