package supervisor

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/etcd/rollout"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/support/shard"
)

// shardManager looks after one managed shard.
type shardManager struct {
	s     *supervisor
	shard string
	// generation is the shard's. Until it serves, and after, its members merely run.
	generation int
	// stopLoops ends maintain, heal and prune, and waits for that.
	stopLoops func()
	// units has one for each member that the shard can have. The record says how many of them run.
	units []*unit
	// seating is shared by members that join or are promoted, and held alone to change the record.
	seating sync.RWMutex

	// The rest is guarded by the supervisor's mu.
	waiting, refusal string
	finding          heal.Finding
}

func newShardManager(s *supervisor, sh shard.Shard) *shardManager {
	k := &shardManager{s: s, shard: sh.Name, generation: sh.Generation}
	for i, name := range sh.Widest().MemberNames() {
		k.units = append(k.units, &unit{name: name, role: &memberRole{shardManager: k, name: name, ordinal: i}})
	}
	return k
}

// desired is the plane under the layout that has this generation. The caller holds the supervisor's mu.
func (k *shardManager) desired() *desired { return k.units[0].desired }

func (k *shardManager) current() *desired { return k.s.wantFor(k.units[0]) }

func (k *shardManager) serves() bool { return k.current() == k.s.want() }

// waitsForMove reports whether the shard's other changes do. Those of a sick shard do not: a higher
// quota may be its cure, without which the move can get no verdict.
func (k *shardManager) waitsForMove() bool {
	k.s.mu.Lock()
	defer k.s.mu.Unlock()
	return k.desired().Record.Move.Undecided() && !k.finding.Fault()
}

// report describes the shard and its members. The caller holds the supervisor's mu.
func (k *shardManager) report(want *desired) (layout.ShardReport, []layout.ProcessReport) {
	s, built := want.shard(k.shard), want.Record.Shard(k.shard)
	r := layout.ShardReport{Name: k.shard, Change: want.change(k.shard), Waiting: k.waiting, Refusal: k.refusal, Healing: k.finding}
	r.StorageHeld = s.Replicas == 1 && s.Storage.Type != want.Desired(k.shard).Storage.Type && s.Holds(0)
	var members []layout.ProcessReport
	for i, u := range k.units[:s.Replicas] {
		if !built.HasMember(i) {
			continue // however it ends, it is meant to
		}
		m := u.report()
		m.Shard, m.Outdated = k.shard, m.Outdated || want.Dir.Misplaced(s, u.name)
		if m.Outdated && s.Holds(i) {
			m.Outdated, r.Held = false, append(r.Held, u.name)
		}
		members = append(members, m)
	}
	return r, members
}

func (k *shardManager) look() (layout.ShardReport, []layout.ProcessReport) {
	k.s.mu.Lock()
	defer k.s.mu.Unlock()
	return k.report(k.desired())
}

// unsettled reports whether the shard has a change to go through, or members to restart.
func (k *shardManager) unsettled() bool {
	shard, members := k.look()
	return shard.Change != "" || slices.ContainsFunc(members, func(m layout.ProcessReport) bool { return m.Outdated })
}

func (k *shardManager) ready() bool {
	_, members := k.look()
	return !slices.ContainsFunc(members, func(m layout.ProcessReport) bool { return !m.Ready })
}

// explain tells what the shard's change waits for.
func (k *shardManager) explain(reason string) {
	k.s.update(func() { k.waiting, k.refusal = reason, "" })
}

// view is a shard's members under one spec and record, as package rollout needs them.
type view struct {
	*shardManager
	want *desired
}

func (v view) processes() []rollout.Process {
	s, built := v.want.shard(v.shard), v.want.Record.Shard(v.shard)
	v.s.mu.Lock()
	defer v.s.mu.Unlock()
	processes := make([]rollout.Process, s.Replicas)
	for i, u := range v.units[:s.Replicas] {
		p := rollout.Process{Name: u.name, Held: s.Holds(i), Leaving: !built.HasMember(i), Replace: v.want.Dir.Misplaced(s, u.name)}
		// A member that is not running needs no restart: it starts with the newest configuration.
		// One that was restarted is under way until it serves, unless the spec has changed again.
		p.Outdated = u.report().Outdated
		p.InTransit = u.run == nil || u.run.stopping || u.restarting && !p.Outdated
		if u.run != nil {
			p.Instance = strconv.Itoa(u.run.pid)
			p.CutOff = u.run.cutOff(v.want, v.shard)
			if s.QuotaBytes < u.run.began.shard(v.shard).QuotaBytes {
				p.NextQuota = s.QuotaBytes
			}
		}
		processes[i] = p
	}
	return processes
}

func (v view) Processes(context.Context) ([]rollout.Process, error) {
	processes := v.processes()
	// A single member is about to get the company in which a restart costs nothing.
	growing := len(processes) == 1 && v.want.target(v.shard) > 1 && v.ready()
	processes[0].Held = processes[0].Held || growing
	return processes, nil
}

func (v view) Restart(_ context.Context, p rollout.Process) error {
	u := v.units[slices.IndexFunc(v.units, func(u *unit) bool { return u.name == p.Name })]
	volume := v.want.Member(v.want.shard(v.shard), p.Name).Volume
	v.s.update(func() {
		if v.desired() != v.want || u.run == nil || strconv.Itoa(u.run.pid) != p.Instance {
			return // the step was picked for what is no more
		}
		if p.Replace {
			v.s.log.Info("replacing the volume", "process", u.name, "volume", volume)
			u.discard = volume
		}
		v.s.end(u, forConfiguration)
	})
	return nil
}
