package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/proc"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
)

// The hidden subcommands through which the CLI must call Run, RunMember, RunMover, RunRecorder and RunFront, each with one path.
const (
	Command         = "supervisor"
	MemberCommand   = "member"
	MoverCommand    = layout.Mover
	RecorderCommand = layout.Recorder
	FrontCommand    = layout.Front
)

// crashLimit is how many crashes in a row show that a member's data is to blame.
const crashLimit = 2

// memberRole runs an etcd member.
type memberRole struct {
	*shardUnits
	member  string
	ordinal int
	waiter  member.Waiter
	// danglingSince is when its volume was first seen to be a link that leads nowhere. The supervisor's mu guards it.
	danglingSince time.Time
}

func (r *memberRole) wanted(want *desired) bool {
	return r.ordinal < int(want.shard(r.name).Replicas) && !want.Record.Hibernated
}

func (r *memberRole) prepare(ctx context.Context, want *desired) (*exec.Cmd, error) {
	if r.current().Record.Shard(r.name).Shape() != want.Record.Shard(r.name).Shape() {
		return nil, fmt.Errorf("%s waits for a change to shard %s", r.member, r.name)
	}
	if err := r.giveUpVolume(); err != nil {
		return nil, hopeless{err}
	}
	s := want.shard(r.name)
	m, config := want.Member(s, r.member), want.Dir.EtcdConfig(r.member)
	if target := missingDisk(m.Volume); target != "" {
		return nil, hopeless{fmt.Errorf("the volume of %s is a link to %s, which is not there; bring it back", r.member, target)}
	}
	if err := os.Mkdir(m.Volume, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, hopeless{err}
	}
	start, err := r.waiter.Prepare(ctx, m, config, func(context.Context) (*record.Record, error) { return want.Dir.Record() })
	if start != member.Restart {
		// Whatever it crashed on, it does not start on that again.
		r.s.locked(func() {
			if u := r.units[r.ordinal]; !u.unproven {
				u.crashes, u.falseStarts, u.unproven = 0, 0, err == nil
			}
		})
	}
	if err == nil {
		r.s.log.Info("prepared", "process", r.member, "start", start)
		return proc.Self(MemberCommand, config)
	}
	// An empty volume would make `mv` put the real one inside it. One with contents stays, as does a link.
	_ = syscall.Rmdir(m.Volume)
	if errors.As(err, new(member.Held)) {
		return nil, err
	}
	return nil, hopeless{fmt.Errorf("%s of shard %s cannot start on %s: %w", r.member, s.Name, m.Volume, err)}
}

// inspect adds what the member's disk says. The caller holds the supervisor's mu.
func (r *memberRole) inspect(m *observed.Member) {
	volume := m.Volume.Name
	if target := missingDisk(volume); target != "" {
		r.danglingSince = cmp.Or(r.danglingSince, time.Now())
		m.Stranded, m.StrandedSince = fmt.Sprintf("has its volume at %s, which is not there", target), r.danglingSince
		return
	}
	r.danglingSince = time.Time{}
	// A member that waits has no volume if it was empty.
	for _, dir := range []string{volume, filepath.Dir(volume)} {
		if disk, err := r.waiter.Disk(dir); err == nil {
			m.Disk = &disk
			return
		}
	}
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
	return want.shard(r.name).Replicas > 1 || want.shard(r.name).InMemory()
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
	want := r.current()
	if !want.Record.Shard(r.name).HasMember(r.ordinal) {
		return fmt.Errorf("%s is leaving shard %s", r.member, r.name)
	}
	cluster, err := want.Cluster(want.shard(r.name))
	if err != nil {
		return err
	}
	return member.Promote(ctx, cluster, r.member)
}
