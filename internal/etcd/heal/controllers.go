package heal

import (
	"cmp"
	"context"
	"time"

	"github.com/shardplane/shardplane/internal/plane/record"
)

// cachePatience outlasts the two minutes for which an apiserver may wait before it dials a shard again.
const cachePatience = 3 * time.Minute

// founderPatience is how long the controllers stay down for a founder that cannot start.
const founderPatience = time.Minute

var stoppingControllers = findingf(Rebuilding,
	"kube-controller-manager and kube-scheduler are being stopped, because they must not see its data go back")

// stopControllers returns nil once the shard may begin a new history. It comes last before that, so
// that the other shards' kinds have their controllers for as long as this one merely waits.
func (s Observation) stopControllers() *Step {
	switch {
	case s.Built.OnlyEvents() || s.Built.Controllers == record.ControllersStopped:
		return nil
	case s.Built.Controllers == record.ControllersStopping:
		return say(stoppingControllers)
	}
	return s.amend(stoppingControllers, Finding{}, func(built *record.Shard) { built.Controllers.Stop() })
}

// startControllers lets them run again after a rebuild, or one that was called off.
func startControllers(s Observation) *Step {
	finding := findingf(Rebuilding, "kube-controller-manager and kube-scheduler start once every apiserver has read it anew")
	switch {
	case s.Built.Phase != record.Formed || s.Built.Controllers == "":
		return nil
	case s.Built.Controllers == record.ControllersStopping:
		return say(stoppingControllers)
	case s.Now.Sub(s.RebuiltSince) < cachePatience:
		return &Step{Action: StartControllers, Finding: finding}
	}
	return s.releaseControllers(finding)
}

func (s Observation) releaseControllers(f Finding) *Step {
	return s.amend(f, Finding{}, func(built *record.Shard) { built.Controllers = "" })
}

// startOnCurrentCaches carries out StartControllers.
func startOnCurrentCaches(ctx context.Context, shard Shard, s Observation) error {
	if current, err := shard.CachesCurrent(ctx); err != nil || !current {
		return cmp.Or(err, record.ErrStale)
	}
	return shard.Update(ctx, s.releaseControllers(Finding{}).Record)
}
