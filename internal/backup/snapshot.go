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

// lockPatience is how long a backup waits for a shard's maintenance. It then goes on without the
// lock, because a shard whose repair is stuck is the one that most needs a backup.
const lockPatience = 45 * time.Second

// quorumPatience outlasts an election, and the time that NetworkPolicies take to admit a new pod.
const quorumPatience = 15 * time.Second

// source is the member that one shard's snapshot comes from.
type source struct {
	shard   *archive.Shard
	cluster etcdcluster.Cluster
	member  etcdcluster.MemberState
	// snapshot holds its member up until it is read.
	snapshot *io.PipeReader
}

// snapshotAll begins every snapshot at once, so that they are of nearly one instant, and then stores
// one after another, so that memory does not grow with the shards. The small ones go first, because a
// member reuses no page until its snapshot has been read.
func (j Job) snapshotAll(ctx context.Context, w *archive.Writer, m *archive.Manifest, rec *record.Record) error {
	var included []shard.Shard
	for _, s := range rec.Shards {
		m.Shards = append(m.Shards, archive.Shard{Name: s.Name, Kinds: s.Kinds, StartRevision: s.Incarnation.StartRevision, Since: s.Incarnation.Since})
		if !s.Built().InMemory() || j.Run.Settings.IncludeMemory {
			included = append(included, s.Built())
		}
	}
	return j.holding(ctx, included, func(ctx context.Context) error {
		sources := make([]source, len(included))
		for i, s := range included {
			sources[i].shard = &m.Shards[slices.IndexFunc(m.Shards, func(entry archive.Shard) bool { return entry.Name == s.Name })]
			if err := j.pick(ctx, &sources[i], s, rec); err != nil {
				return fmt.Errorf("shard %s: %w", s.Name, err)
			}
		}
		slices.SortFunc(sources, func(a, b source) int { return cmp.Compare(a.member.DBSize, b.member.DBSize) })
		m.Time = time.Now().UTC()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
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
		}
		return nil
	})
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

// holding runs work under the shards' locks, because a member that is defragmented during its
// snapshot serves nothing until that ends. Everyone takes them in the record's order.
func (j Job) holding(ctx context.Context, shards []shard.Shard, work func(context.Context) error) error {
	if len(shards) == 0 {
		return work(ctx)
	}
	rest := func() error { return j.holding(ctx, shards[1:], work) }
	waiting, giveUp := context.WithCancel(ctx)
	defer giveUp()
	patience, held := time.AfterFunc(lockPatience, giveUp), false
	err := j.Host.Hold(waiting, shards[0], func(context.Context) error {
		held = true
		patience.Stop()
		return rest() // the snapshots are sound without the lock, so its loss does not end them
	})
	if held || ctx.Err() != nil {
		return err
	}
	return rest()
}
