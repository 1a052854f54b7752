package supervisor

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/record"
)

const (
	// checkInterval is the time between looks at a shard that seems well.
	checkInterval = 2 * time.Second
	// lockPatience is short because a change that waits for a member holds the lock meanwhile.
	lockPatience = 2 * time.Second
	// crashLimit is how many crashes in a row show that a member's data is to blame.
	crashLimit = 2
)

// heal cures the shard's faults, until ctx ends.
func (k *shardManager) heal(ctx context.Context) {
	var healer heal.Healer
	var last heal.Step
	var looked time.Time
	for seen := k.current(); last.Action != heal.None && ctx.Err() == nil || k.s.pause(ctx, tick); {
		want := k.current()
		quiet := last.Action == heal.None && !last.UnderWay() && want == seen && k.ready() && time.Since(looked) < checkInterval
		if quiet || !k.serves() || want.Record.Shard(k.shard).Phase == record.Founding {
			last.Action = heal.None
			continue
		}
		step, err := healer.Advance(ctx, &healRuntime{shardManager: k})
		switch last, looked, seen = step, time.Now(), want; {
		case ctx.Err() != nil:
		case err != nil:
			if !errors.Is(err, heal.ErrStale) {
				k.s.log.Warn("healing failed and will be tried again", "shard", k.shard, "step", step.String(), "error", err)
			}
			sleep(ctx, tick)
		case step.News.Reason != "":
			k.s.log.Warn(step.News.Message, "shard", k.shard, "reason", step.News.Reason)
		case step.Action != heal.None:
			k.s.log.Info("healing", "shard", k.shard, "step", step.String())
		}
	}
}

// healRuntime is a shard as package heal needs it, for one step.
type healRuntime struct {
	*shardManager
	want *desired
	// request is the supervisor's at the time of the look.
	request string
}

func (w *healRuntime) Shard(context.Context) (heal.Shard, error) {
	w.s.mu.Lock()
	w.want, w.request = w.desired(), w.s.request
	w.s.mu.Unlock()
	target, err := w.want.DefragTarget(w.want.shard(w.shard), defrag.Thresholds{})
	return heal.Shard{
		Runtime: w, Record: w.want.Record, Name: w.shard, Defrag: target,
		Policy: heal.PolicyOf(w.want.Spec.Healing, 0), Request: w.want.annotations[v1alpha1.RecoverRequestPrefix+w.shard],
	}, err
}

func (w *healRuntime) Lock(ctx context.Context, work func(context.Context) error) error {
	waiting, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	unlock, err := w.s.dir.LockShard(waiting, w.shard, func() {})
	if err != nil {
		return err
	}
	defer unlock()
	return work(ctx)
}

// Found drops a finding from before the latest request, whose author may have put things right.
func (w *healRuntime) Found(step heal.Step) {
	w.s.update(func() {
		if w.request == w.s.request {
			w.finding = step.Finding
		}
	})
}

func (w *healRuntime) Processes(context.Context) ([]heal.Process, error) {
	s := w.want.shard(w.shard)
	processes := make([]heal.Process, s.Replicas)
	for i, u := range w.units[:s.Replicas] {
		p := &processes[i]
		w.s.mu.Lock()
		if p.Crashing = u.crashes >= crashLimit; u.run != nil {
			p.Instance, p.Since, p.Started, p.Stopping = strconv.Itoa(u.run.pid), u.run.since, true, u.run.stopping
		}
		w.s.mu.Unlock()
		role, volume := u.role.(*memberRole), w.want.Member(s, u.name).Volume
		if p.Stranded, p.StrandedSince = role.stranded(volume); p.Stranded != "" {
			continue
		}
		// A member that waits has no volume if it was empty.
		for _, dir := range []string{volume, filepath.Dir(volume)} {
			if disk, err := role.waiter.Disk(dir); err == nil && p.Disk == nil {
				p.Disk = &disk
			}
		}
	}
	return processes, nil
}

// End discards only a link. What that led to stays.
func (w *healRuntime) End(_ context.Context, how heal.Action, m heal.Member) error {
	u := w.units[slices.IndexFunc(w.units, func(u *unit) bool { return u.name == m.Name })]
	if how == heal.Discard {
		return os.Remove(w.want.Member(w.want.shard(w.shard), m.Name).Volume)
	}
	err := heal.ErrStale
	w.s.update(func() {
		if u.run != nil && strconv.Itoa(u.run.pid) == m.Instance {
			err = nil
			w.s.end(u, "to heal its shard")
		}
	})
	return err
}

func (w *healRuntime) Update(ctx context.Context, next record.Shard) error {
	return w.s.amend(ctx, func(p *layout.Plane) error {
		built := p.Record.Shard(w.shard)
		if built == nil || !built.Equal(*w.want.Record.Shard(w.shard)) {
			return heal.ErrStale
		}
		for _, added := range w.units[built.Replicas:next.Replicas] {
			if err := p.AssignMemberPorts(added.name); err != nil {
				return err
			}
		}
		*built = next
		return nil
	})
}
