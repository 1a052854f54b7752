package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/proc"
	"github.com/shardplane/shardplane/internal/member"
	"github.com/shardplane/shardplane/internal/record"
	"github.com/shardplane/shardplane/support/shard"
)

// The hidden subcommands through which the CLI must call Run and RunMember, each with one path.
const (
	Command       = "supervisor"
	MemberCommand = "member"
)

// memberRole runs an etcd member.
type memberRole struct {
	*keeper
	name    string
	ordinal int
}

func (r *memberRole) wanted(want *desired) bool { return r.ordinal < int(want.shard(r.shard).Replicas) }

func (r *memberRole) prepare(ctx context.Context, want *desired) (*exec.Cmd, error) {
	r.seating.RLock()
	defer r.seating.RUnlock()
	if r.s.want().Record.Shard(r.shard).ShapeKey() != want.Record.Shard(r.shard).ShapeKey() {
		return nil, fmt.Errorf("%s waits for a change to shard %s", r.name, r.shard)
	}
	if err := r.giveUpVolume(); err != nil {
		return nil, hopeless{err}
	}
	s := want.shard(r.shard)
	m, config := want.Member(s, r.name), want.Dir.EtcdConfig(r.name)
	if err := os.Mkdir(m.Volume, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, hopeless{err}
	}
	var joining bool
	start, err := m.Prepare(ctx, config, func(context.Context) (*record.Record, error) {
		rec, err := want.Dir.Record()
		joining = err == nil && s.Replicas > 1 && rec.Shard(s.Name).Phase == record.Formed
		return rec, err
	})
	if err == nil {
		r.s.log.Info("prepared", "process", r.name, "start", start)
		return proc.Self(MemberCommand, config)
	}
	// An empty volume would make `mv` put the real one inside it. One with contents stays, as does a link.
	_ = syscall.Rmdir(m.Volume)
	switch left := want.Dir.Copies(s).Total(); {
	case !joining:
		return nil, hopeless{fmt.Errorf("%s of shard %s cannot start on %s: %w", r.name, s.Name, m.Volume, err)}
	case left > int(s.Replicas)/2, left > 0 && r.ordinal > 0 && s.Replicas < shard.MaxReplicas: // as it grows, the first is a quorum
		return nil, err
	case s.InMemory() && want.Dir.Copies(s).Persistent == 0:
		return nil, hopeless{fmt.Errorf("shard %s has lost its quorum with its members' data; run `shardplane local down` and `up` to start it empty", s.Name)}
	default:
		return nil, hopeless{fmt.Errorf("only %d of the %d members of shard %s still have their data, so it has no quorum, and it is not started empty; put %s back",
			left, s.Replicas, s.Name, m.Volume)}
	}
}

// giveUpVolume deletes the volume of a member that was stopped to be replaced.
func (r *memberRole) giveUpVolume() error {
	u := r.units[r.ordinal]
	r.s.mu.Lock()
	volume := u.discard
	u.discard = ""
	r.s.mu.Unlock()
	if volume == "" {
		return nil
	}
	return layout.Discard(volume)
}

// settle takes the newest record, because the shard may have grown or begun to shrink since the start.
func (r *memberRole) settle(ctx context.Context, began *desired) error {
	r.seating.RLock()
	defer r.seating.RUnlock()
	want := r.s.want()
	if !want.Record.Shard(r.shard).Seats(r.ordinal) {
		return fmt.Errorf("%s is leaving shard %s", r.name, r.shard)
	}
	cluster, err := want.Cluster(want.shard(r.shard))
	if err != nil {
		return err
	}
	if err := member.Promote(ctx, cluster, r.name); err != nil || began.Record.Shard(r.shard).Phase == record.Founding {
		return err
	}
	return member.LiftSpaceAlarm(ctx, cluster, r.name, began.shard(r.shard).QuotaBytes)
}
