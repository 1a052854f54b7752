package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// Rollout says how far a managed shard, or another component, is from the spec.
type Rollout struct {
	Name    string
	Shard   bool
	Phase   v1alpha1.RolloutPhase
	Message string
	// LosesData marks a single memory-backed member, whose data a restart ends.
	LosesData bool
	// Move is set for the rollout that stands for one.
	Move *v1alpha1.MoveStatus
}

// Subject names the shard or component in a sentence.
func (r Rollout) Subject() string {
	if r.Shard {
		return "shard " + r.Name
	}
	return r.Name
}

func (r Rollout) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", r.Subject(), r.Phase, r.Message), ": ")
}

// Parts names shards and components. Without a name it stands for all.
type Parts struct{ Shards, Components []string }

// PartsOf names exactly the given ones.
func PartsOf(rollouts []Rollout) (p Parts) {
	for _, r := range rollouts {
		if r.Shard {
			p.Shards = append(p.Shards, r.Name)
		} else {
			p.Components = append(p.Components, r.Name)
		}
	}
	return p
}

// All reports whether nothing is named.
func (p Parts) All() bool { return len(p.Shards)+len(p.Components) == 0 }

// Select returns the named rollouts, or says which names the plane lacks.
func (p Parts) Select(all []Rollout) ([]Rollout, error) {
	have := PartsOf(all)
	if err := errors.Join(CheckNames("managed shard", p.Shards, have.Shards), CheckNames("component", p.Components, have.Components)); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(all), func(r Rollout) bool {
		if r.Shard {
			return !p.All() && !slices.Contains(p.Shards, r.Name)
		}
		return !p.All() && !slices.Contains(p.Components, r.Name)
	}), nil
}

// CheckNames refuses the first of wanted that the plane does not have.
func CheckNames(what string, wanted, have []string) error {
	for _, name := range wanted {
		if !slices.Contains(have, name) {
			return fmt.Errorf("the plane has no %s %q; it has %s", what, name, cmp.Or(strings.Join(have, ", "), "none"))
		}
	}
	return nil
}

// WriteRollouts writes a line for each.
func WriteRollouts(w io.Writer, rollouts []Rollout) error {
	for _, r := range rollouts {
		if _, err := fmt.Fprintln(w, r); err != nil {
			return err
		}
	}
	return nil
}

// Stalled returns an error if any rollout needs a person.
func Stalled(rollouts []Rollout) error {
	if i := slices.IndexFunc(rollouts, func(r Rollout) bool { return r.Phase == v1alpha1.RolloutStalled }); i >= 0 {
		return fmt.Errorf("the rollout of %s is stalled: %s", rollouts[i].Subject(), rollouts[i].Message)
	}
	return nil
}

// Follower waits for rollouts to end.
type Follower struct {
	// Observe returns all the plane's rollouts.
	Observe func(context.Context) ([]Rollout, error)
	// Step hears what is waited for.
	Step func(string)
	// Bar, if set, hears how far that has come.
	Bar func(done, total int64)
	// Interval is the time between observations. Patience is how long they may keep failing after one has worked.
	Interval, Patience time.Duration
}

// Follow returns how the parts stand, once none progresses or one is stalled.
func (f Follower) Follow(ctx context.Context, parts Parts) ([]Rollout, error) {
	var awaited Rollout
	var answered time.Time
	for {
		all, err := f.Observe(ctx)
		switch {
		case err == nil:
			rollouts, err := parts.Select(all)
			i := slices.IndexFunc(rollouts, func(r Rollout) bool { return r.Phase == v1alpha1.RolloutProgressing })
			if err := cmp.Or(err, Stalled(rollouts)); err != nil || i < 0 {
				return rollouts, err
			}
			awaited, answered = rollouts[i], time.Now()
			f.show(awaited)
		case answered.IsZero() || ctx.Err() == nil && time.Since(answered) > f.Patience:
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("%w, and the rollout goes on; %s", context.Cause(ctx), awaited)
		case <-time.After(f.Interval):
		}
	}
}

func (f Follower) show(r Rollout) {
	if r.Move == nil {
		f.Step(fmt.Sprintf("Waiting for %s: %s", r.Subject(), r.Message))
		return
	}
	if f.Step(MoveStep(r.Move)); f.Bar != nil {
		f.Bar(MoveProgress(r.Move))
	}
}
