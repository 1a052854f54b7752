package backup

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shardplane/shardplane/internal/archive"
	"github.com/shardplane/shardplane/internal/etcdcluster"
	"github.com/shardplane/shardplane/internal/record"
	"github.com/shardplane/shardplane/support/shard"
)

// quorumPatience outlasts an election, and the time that NetworkPolicies take to admit a new pod.
const quorumPatience = 15 * time.Second

// source is the member that one shard's snapshot comes from.
type source struct {
	shard   *archive.Shard
	cluster etcdcluster.Cluster
	member  etcdcluster.MemberState
	release func()
	// snapshot holds its member up until it is read.
	snapshot *io.PipeReader
}

// snapshotAll begins every snapshot at once, so that they are of nearly one instant, and then stores
// one after another, so that memory does not grow with the shards. The small ones go first, because a
// member reuses no page until its snapshot has been read.
func (j Job) snapshotAll(ctx context.Context, w *archive.Writer, m *archive.Manifest, rec *record.Record) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var sources []source
	m.Shards = make([]archive.Shard, len(rec.Shards))
	for i, s := range rec.Shards {
		m.Shards[i] = archive.Shard{Name: s.Name, Kinds: s.Kinds, StartRevision: s.Incarnation.StartRevision, Since: s.Incarnation.Since}
		if !s.Built().InMemory() || j.Run.Settings.IncludeMemory {
			release := j.hold(ctx, s.Built())
			defer release()
			sources = append(sources, source{shard: &m.Shards[i], release: release})
		}
	}
	for i, s := range sources {
		if err := j.pick(ctx, &sources[i], rec.Shard(s.shard.Name).Built(), rec); err != nil {
			return fmt.Errorf("shard %s: %w", s.shard.Name, err)
		}
	}
	slices.SortFunc(sources, func(a, b source) int { return cmp.Compare(a.member.DBSize, b.member.DBSize) })
	m.Time = time.Now().UTC()
	for i := range sources {
		defer sources[i].begin(ctx)()
	}
	for _, s := range sources {
		j.Step(fmt.Sprintf("Backing up shard %s (%s)", s.shard.Name, humanize.IBytes(uint64(s.member.DBSize))))
		part, err := w.Add(ctx, "shard-"+s.shard.Name+".db", func(to io.Writer) error {
			_, err := io.Copy(to, s.snapshot)
			return err
		})
		if err != nil {
			return fmt.Errorf("shard %s: %w", s.shard.Name, err)
		}
		s.shard.Snapshot = &part
		s.release()
	}
	return nil
}

// pick spares the leader if it can. A member is healthy only after a linearizable read, so it has
// every write that was acknowledged before.
func (j Job) pick(ctx context.Context, into *source, s shard.Shard, rec *record.Record) (err error) {
	if into.cluster, err = j.Host.Cluster(ctx, s); err != nil {
		return err
	}
	state := into.cluster.Observe(ctx)
	for began := time.Now(); !state.Available() && time.Since(began) < quorumPatience && ctx.Err() == nil; state = into.cluster.Observe(ctx) {
		time.Sleep(poll)
	}
	healthy := state.Healthy()
	if len(healthy) == 0 {
		return fmt.Errorf("no member is known to have every write: %s", state.Problems())
	}
	into.member = healthy[max(0, slices.IndexFunc(healthy, func(m etcdcluster.MemberState) bool { return !m.Leader }))]
	if err := rec.Identity(rec.Shard(s.Name)).Check(into.member.Identity); err != nil {
		return err
	}
	in := into.member.Identity.Incarnation
	into.shard.StartRevision, into.shard.Since, into.shard.Revision = in.StartRevision, in.Since, into.member.Revision
	return nil
}

func (s *source) begin(ctx context.Context) (end func()) {
	out, in := io.Pipe()
	s.snapshot = out
	go func() { in.CloseWithError(s.cluster.Snapshot(ctx, s.member.Member, in)) }()
	return func() { _ = out.Close() }
}
