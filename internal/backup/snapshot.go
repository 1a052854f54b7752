package backup

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/plane/record"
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
	snapshot *bufio.Reader
}

// snapshotAll begins every snapshot at once, so that they are of nearly one instant, and then stores
// one after another, so that memory does not grow with the shards. The small ones go first, because a
// member reuses no page until its snapshot has been read. The shard named first, if any, is read
// before all others.
func (j Job) snapshotAll(ctx context.Context, w *archive.Writer, m *archive.Manifest, rec *record.Record, first string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var sources []*source
	m.Shards = make([]archive.Shard, len(rec.Shards))
	for i, s := range rec.Shards {
		m.Shards[i] = archive.Shard{Name: s.Name, Kinds: s.Kinds, StartRevision: s.Incarnation.StartRevision, Since: s.Incarnation.Since}
		if NeedOf(s, j.Run.Settings.IncludeMemory) != Unwanted {
			release := j.hold(ctx, s.Built())
			defer release()
			sources = append(sources, &source{shard: &m.Shards[i], release: release})
		}
	}
	sources, err := j.pickAll(ctx, sources, rec)
	if err != nil {
		return err
	}
	slices.SortFunc(sources, func(a, b *source) int { return cmp.Compare(a.member.DBSize, b.member.DBSize) })
	m.Time = time.Now().UTC()
	if err := beginAll(ctx, sources, first); err != nil {
		return err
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

// pickAll returns the sources that have a member to read, without the optional ones that are down.
func (j Job) pickAll(ctx context.Context, sources []*source, rec *record.Record) (picked []*source, _ error) {
	for _, s := range sources {
		built := rec.Shard(s.shard.Name)
		switch err := j.pick(ctx, s, built.Built(), rec); {
		case err == nil:
			picked = append(picked, s)
		case ctx.Err() == nil && NeedOf(*built, j.Run.Settings.IncludeMemory) == Optional:
			s.shard.Problem = fmt.Sprintf("%.300s", err)
			s.release()
		default:
			return nil, fmt.Errorf("shard %s: %w", s.shard.Name, err)
		}
	}
	return picked, nil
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

// beginAll begins the snapshots, which end with ctx.
func beginAll(ctx context.Context, sources []*source, first string) error {
	rest := slices.Clone(sources)
	if i := slices.IndexFunc(rest, func(s *source) bool { return s.shard.Name == first }); i >= 0 {
		rest = slices.Delete(rest, i, i+1)
		if err := sources[i].follow(ctx, sources); err != nil {
			return err
		}
		sources[i].begin(ctx)
		// A member has fixed the snapshot's contents before it sends any.
		if _, err := sources[i].snapshot.Peek(1); err != nil {
			return fmt.Errorf("shard %s: %w", first, err)
		}
	}
	for _, s := range rest {
		if err := s.follow(ctx, sources); err != nil {
			return err
		}
	}
	for _, s := range rest {
		s.begin(ctx)
	}
	return nil
}

// follow has the member catch up again, now that the other shards' revisions are known. A restore can
// then tell that an owner was deleted before its dependent was read.
func (s *source) follow(ctx context.Context, all []*source) error {
	if len(all) == 1 {
		return nil
	}
	err := s.cluster.CatchUp(ctx, s.member.Member)
	for began := time.Now(); err != nil && time.Since(began) < quorumPatience && ctx.Err() == nil; {
		time.Sleep(poll)
		err = s.cluster.CatchUp(ctx, s.member.Member)
	}
	if err != nil {
		return fmt.Errorf("shard %s: %w", s.shard.Name, err)
	}
	s.shard.After = map[string]int64{}
	for _, other := range all {
		if other != s {
			s.shard.After[other.shard.Name] = other.shard.Revision
		}
	}
	return nil
}

func (s *source) begin(ctx context.Context) {
	failpoint.Reach("backup-reading-" + s.shard.Name)
	out, in := io.Pipe()
	s.snapshot = bufio.NewReader(out)
	context.AfterFunc(ctx, func() { _ = out.Close() })
	go func() { in.CloseWithError(s.cluster.Snapshot(ctx, s.member.Member, in)) }()
}
