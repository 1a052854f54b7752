package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/proc"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// The hidden subcommands through which the CLI must call Run, RunMember, RunMover and RunFront, each with one path.
const (
	Command       = "supervisor"
	MemberCommand = "member"
	MoverCommand  = layout.Mover
	FrontCommand  = layout.Front
)

// memberRole runs an etcd member.
type memberRole struct {
	*shardManager
	name    string
	ordinal int
	waiter  member.Waiter
	// danglingSince is when its volume was first seen to be a link that leads nowhere. It belongs to heal.
	danglingSince time.Time
}

func (r *memberRole) wanted(want *desired) bool { return r.ordinal < int(want.shard(r.shard).Replicas) }

func (r *memberRole) prepare(ctx context.Context, want *desired) (*exec.Cmd, error) {
	r.seating.RLock()
	defer r.seating.RUnlock()
	if r.current().Record.Shard(r.shard).ShapeKey() != want.Record.Shard(r.shard).ShapeKey() {
		return nil, fmt.Errorf("%s waits for a change to shard %s", r.name, r.shard)
	}
	if err := r.giveUpVolume(); err != nil {
		return nil, hopeless{err}
	}
	s := want.shard(r.shard)
	m, config := want.Member(s, r.name), want.Dir.EtcdConfig(r.name)
	if target := missingDisk(m.Volume); target != "" {
		return nil, hopeless{fmt.Errorf("the volume of %s is a link to %s, which is not there; bring it back", r.name, target)}
	}
	if err := os.Mkdir(m.Volume, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, hopeless{err}
	}
	start, err := r.waiter.Prepare(ctx, m, config, func(context.Context) (*record.Record, error) { return want.Dir.Record() })
	if start != member.Restart {
		// Whatever it crashed on, it does not start on that again.
		r.s.update(func() {
			if u := r.units[r.ordinal]; !u.unproven {
				u.crashes, u.falseStarts, u.unproven = 0, 0, err == nil
			}
		})
	}
	if err == nil {
		r.s.log.Info("prepared", "process", r.name, "start", start)
		return proc.Self(MemberCommand, config)
	}
	// An empty volume would make `mv` put the real one inside it. One with contents stays, as does a link.
	_ = syscall.Rmdir(m.Volume)
	if errors.As(err, new(member.Held)) {
		return nil, err
	}
	return nil, hopeless{fmt.Errorf("%s of shard %s cannot start on %s: %w", r.name, s.Name, m.Volume, err)}
}

// stranded says whether the member's volume is a link to a disk that is not there, and since when.
func (r *memberRole) stranded(volume string) (why string, since time.Time) {
	target := missingDisk(volume)
	if target == "" {
		r.danglingSince = time.Time{}
		return "", time.Time{}
	}
	if r.danglingSince.IsZero() {
		r.danglingSince = time.Now()
	}
	return fmt.Sprintf("has its volume at %s, which is not there", target), r.danglingSince
}

// missingDisk returns where a volume leads, if it is a link and that cannot be reached.
func missingDisk(volume string) (target string) {
	if _, err := os.Stat(volume); err != nil {
		target, _ = os.Readlink(volume) // most are no link
	}
	return target
}

// replaceable reports whether the shard can heal without the member's data.
func (r *memberRole) replaceable(want *desired) bool {
	return want.shard(r.shard).Replicas > 1 || want.shard(r.shard).InMemory()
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
func (r *memberRole) settle(ctx context.Context, _ *desired) error {
	r.seating.RLock()
	defer r.seating.RUnlock()
	want := r.current()
	if !want.Record.Shard(r.shard).HasMember(r.ordinal) {
		return fmt.Errorf("%s is leaving shard %s", r.name, r.shard)
	}
	cluster, err := want.Cluster(want.shard(r.shard))
	if err != nil {
		return err
	}
	return member.Promote(ctx, cluster, r.name)
}
