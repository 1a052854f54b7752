package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"

	"github.com/shardplane/shardplane/internal/local/proc"
	"github.com/shardplane/shardplane/internal/member"
	"github.com/shardplane/shardplane/internal/record"
)

// The hidden subcommands through which the CLI must call Run and RunMember, each with one path.
const (
	Command       = "supervisor"
	MemberCommand = "member"
)

// memberRole runs an etcd member.
type memberRole struct {
	shard, name string
	log         *slog.Logger
}

func (r memberRole) prepare(ctx context.Context, want *desired) (*exec.Cmd, error) {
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
		r.log.Info("prepared", "process", r.name, "start", start)
		return proc.Self(MemberCommand, config)
	}
	// An empty volume would make `mv` put the real one inside it. One with contents stays.
	_ = os.Remove(m.Volume)
	switch left := want.MembersWithData(s); {
	case !joining:
		return nil, hopeless{fmt.Errorf("%s of shard %s cannot start on %s: %w", r.name, s.Name, m.Volume, err)}
	case left > int(s.Replicas)/2:
		return nil, err
	case s.InMemory():
		return nil, hopeless{fmt.Errorf("shard %s has lost its quorum with its members' data; run `shardplane local down` and `up` to start it empty", s.Name)}
	default:
		return nil, hopeless{fmt.Errorf("only %d of the %d members of shard %s still have their data, so it has no quorum, and it is not started empty; put %s back",
			left, s.Replicas, s.Name, m.Volume)}
	}
}

func (r memberRole) settle(ctx context.Context, want *desired) error {
	cluster, err := want.Cluster(want.shard(r.shard))
	if err != nil {
		return err
	}
	return member.Promote(ctx, cluster, r.name)
}
