package supervisor

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/shard"
	"github.com/shardplane/shardplane/support/stateful"
)

// shardUnits are the members of one generation of a managed shard.
type shardUnits struct {
	s          *supervisor
	name       string
	generation int
	// units has one for each member that the shard can have. The record says how many of them run.
	units []*unit
	// stopSidecar ends the upkeep that a pod's sidecar would do, and waits for that.
	stopSidecar func()
}

func newShardUnits(s *supervisor, sh shard.Shard) *shardUnits {
	k := &shardUnits{s: s, name: sh.Name, generation: sh.Generation}
	for i, name := range sh.Widest().MemberNames() {
		k.units = append(k.units, newUnit(name, sh.Names().Workload, &memberRole{shardUnits: k, member: name, ordinal: i}))
	}
	return k
}

// current is the plane under the layout that has this generation.
func (k *shardUnits) current() *desired { return k.s.wantFor(k.units[0]) }

// lingers reports whether a member that has left still runs. The caller holds mu.
func (k *shardUnits) lingers(sh shard.Shard) bool {
	return slices.ContainsFunc(k.units[sh.Replicas:], func(u *unit) bool { return u.run != nil })
}

// status needs mu.
func (k *shardUnits) status(sh shard.Shard, quorum bool) component.Status {
	status := component.Status{Name: sh.Names().Workload, Ready: quorum}
	unready := slices.IndexFunc(k.units[:sh.Replicas], func(u *unit) bool { return !u.serves() })
	switch {
	case unready >= 0:
		status.Message = k.units[unready].whyUnready()
	case !quorum:
		status.Message = "waits for a quorum"
	case slices.ContainsFunc(k.units, (*unit).outdated) || k.lingers(sh):
		status.Message = "its members are being updated"
	default:
		status.Settled = true
	}
	return status
}

func (s *supervisor) Members(_ context.Context, rec *record.Record, sh shard.Shard, _ reconcile.Source) (observed.Members, error) {
	members, unused := observed.Members{List: make([]observed.Member, sh.Replicas)}, s.dir.UnusedVolumes(sh)
	for i, name := range sh.MemberNames() {
		misplaced := s.dir.Misplaced(sh, name)
		members.List[i] = observed.Member{
			Name: name, Trouble: "is not running", Volume: observed.Volume{Name: s.dir.Volume(sh, name)},
			Misplaced: misplaced, MustReplace: misplaced,
		}
	}
	members.Leftovers = len(unused) > 0

	s.mu.Lock()
	defer s.mu.Unlock()
	k := s.unitsOf(sh)
	if k == nil {
		return members, nil
	}
	want := k.units[0].desired
	t := want.templates[sh.Names().Workload]
	members.Template, members.Stamp, members.Current = t.hash, t.stamp, true
	members.Quota = want.shard(sh.Name).QuotaBytes
	changes := len(unused)
	for i, u := range k.units {
		changes += u.changes << 4
		if i < len(members.List) {
			u.describe(&members.List[i], rec.Generation(sh.Name, sh.Generation).HasMember(i))
			countMember(&members.Status, members.List[i])
		}
	}
	members.Version = t.stamp + strconv.Itoa(changes)
	if !k.lingers(sh) {
		for _, path := range unused {
			members.Unused = append(members.Unused, observed.Volume{Name: path})
		}
	}
	return members, nil
}

// describe needs the supervisor's mu.
func (u *unit) describe(m *observed.Member, needed bool) {
	m.Crashing = u.crashes >= crashLimit
	if m.Failed = needed && u.failure != ""; m.Failed {
		m.Trouble = "cannot run: " + u.failure
	}
	r := u.run
	if r == nil {
		return
	}
	m.Instance, m.Since, m.Created = r.id(), r.since, r.since
	m.Started, m.Running, m.Stopping, m.Ready = true, true, r.stopping, u.serves()
	m.Outdated, m.Updated = u.outdated(), !u.outdated()
	if !m.Failed {
		m.Trouble = ""
	}
}

func countMember(status *stateful.Status, m observed.Member) {
	if m.Ready {
		status.Ready++
	}
	if m.Updated {
		status.Updated++
	}
}

func (s *supervisor) Inspect(ctx context.Context, rec *record.Record, sh shard.Shard, from reconcile.Source) (observed.Members, error) {
	members, err := s.Members(ctx, rec, sh, from)
	s.mu.Lock()
	defer s.mu.Unlock()
	if k := s.unitsOf(sh); k != nil {
		for i := range members.List {
			k.units[i].role.(*memberRole).inspect(&members.List[i])
		}
	}
	return members, err
}

// Calm says no: on loopback, an observation is cheap.
func (*supervisor) Calm(context.Context, shard.Shard, []string) bool { return false }

func (s *supervisor) Stop(_ context.Context, sh shard.Shard, m observed.Member, how reconcile.StopMode) error {
	if how == reconcile.Discard {
		return os.Remove(m.Volume.Name) // it is a link, and what that led to stays
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	k := s.unitsOf(sh)
	if k == nil {
		return record.ErrStale
	}
	u := k.units[slices.Index(sh.MemberNames(), m.Name)]
	if u.run == nil || u.run.id() != m.Instance || u.desired.shard(sh.Name).InMemory() != sh.InMemory() {
		return record.ErrStale
	}
	why := forConfiguration
	switch how {
	case reconcile.Replace:
		u.discard = m.Volume.Name
	case reconcile.Kill, reconcile.Abandon:
		why = "to heal its shard"
	}
	s.end(u, why)
	return nil
}

func (s *supervisor) Release(_ context.Context, v observed.Volume) error {
	defer s.wake()
	if err := layout.Discard(v.Name); err != nil {
		return fmt.Errorf("%w; delete it yourself", err)
	}
	return nil
}

func (s *supervisor) Discard(_ context.Context, shards []shard.Shard) (left string, _ error) {
	for _, sh := range shards {
		var k *shardUnits
		s.locked(func() {
			k = s.unitsOf(sh)
			s.shards = slices.DeleteFunc(s.shards, func(other *shardUnits) bool { return other == k })
		})
		if k != nil {
			k.stopSidecar()
			endUnits(k.units...)
		}
		if err := layout.Discard(s.dir.Volumes(sh)...); err != nil {
			return "", err
		}
	}
	return s.left(layout.Mover), nil
}

func (s *supervisor) left(slot string) string {
	if s.dir.Slot(slot).Running() {
		return slot
	}
	return ""
}
