package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/status"
)

// report returns the word of a supervisor that runs and acts on what it is given.
func (p *Plane) report() (layout.Report, error) {
	if !p.running() {
		return layout.Report{}, layout.ErrStopped
	}
	report := p.layout.Dir.Report()
	switch {
	case report.Error != "":
		return report, errors.New(report.Error)
	case len(report.Processes) == 0:
		return report, errors.New("the plane is starting; try again when `shardplane local up` has returned")
	}
	return report, nil
}

// Rollouts says how far each managed shard and each Kubernetes program is from the spec.
func (p *Plane) Rollouts(context.Context) ([]status.Rollout, error) {
	asked, err := p.layout.Dir.Annotations()
	if err != nil {
		return nil, err
	}
	report, err := p.report()
	if err != nil {
		return nil, err
	}
	rollouts := status.MoveRollouts(report.Move)
	add := func(name string, isShard bool, r v1alpha1.RolloutStatus) {
		if !maps.Equal(asked, report.Annotations) {
			r = v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutProgressing, Message: "the supervisor has yet to read the request"}
		}
		// No restart loses data here: an EmptyDir lasts as long as the supervisor.
		rollouts = append(rollouts, status.Rollout{Name: name, Shard: isShard, Phase: r.Phase, Message: r.Message})
	}
	for _, s := range report.Shards {
		add(s.Name, true, shardRollout(report, s))
	}
	for _, process := range report.Processes {
		if process.Shard == "" {
			add(process.Name, false, processRollout(process))
		}
	}
	return rollouts, nil
}

// Restart asks for some of the plane's Rollouts to be restarted, and does not wait for that.
func (p *Plane) Restart(ctx context.Context, parts []status.Rollout) error {
	requests, now := layout.Annotations{}, time.Now().UTC().Format(time.RFC3339Nano)
	for _, part := range parts {
		name := part.Name
		if part.Shard {
			s, err := p.layout.Shard(name)
			if err != nil {
				return err
			}
			name = s.Names().Stem
		}
		requests[layout.RestartAnnotation(name)] = now
	}
	return p.layout.Dir.Annotate(ctx, requests)
}

func processRollout(p layout.ProcessReport) v1alpha1.RolloutStatus {
	switch {
	case p.Failure != "":
		return v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutStalled, Message: p.Failure}
	case !p.Ready:
		return v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutProgressing, Message: cmp.Or(p.Waiting, p.Name+" is not ready")}
	case p.Outdated:
		return v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutProgressing, Message: cmp.Or(p.Waiting, p.Name+" is to be restarted")}
	}
	return v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutComplete}
}

func shardRollout(report layout.Report, s layout.ShardReport) v1alpha1.RolloutStatus {
	members := slices.DeleteFunc(slices.Clone(report.Processes), func(p layout.ProcessReport) bool { return p.Shard != s.Name })
	if i := slices.IndexFunc(members, func(p layout.ProcessReport) bool { return p.Failure != "" }); i >= 0 {
		return processRollout(members[i])
	}
	switch {
	case s.Refusal != "":
		return v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutStalled, Message: s.Refusal}
	case s.Change != "" || slices.ContainsFunc(members, func(p layout.ProcessReport) bool { return !p.Ready || p.Outdated }):
		return v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutProgressing, Message: shardDetail(report, s)}
	case held(s) != "":
		return v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutHeld, Message: held(s)}
	}
	return v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutComplete}
}

// held says what a shard's update strategy keeps from the spec, or is empty.
func held(s layout.ShardReport) string {
	switch {
	case s.StorageHeld:
		return fmt.Sprintf("the updateStrategy of shard %s keeps it on its type of storage", s.Name)
	case len(s.Held) > 0:
		return fmt.Sprintf("the updateStrategy of shard %s leaves %s unchanged", s.Name, strings.Join(s.Held, ", "))
	}
	return ""
}
