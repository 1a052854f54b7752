package move

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/etcd/stats"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// Estimate is what a transfer has to carry now.
type Estimate struct {
	keyspace.Transfer
	Keys, Bytes int64
}

// Proposal is a move that has not begun.
type Proposal struct {
	// Record is the plane's as it would be once it has.
	Record    *record.Record
	Transfers []Estimate
	// Waiting is why it cannot begin yet, and Blocked why it cannot until a person acts.
	Waiting, Blocked string
	// revision is the highest of any shard. The record may not know of a shard's latest history.
	revision int64
	// arbiter is the token of the default shard's incarnation, and snapshots the size of all sources' databases.
	arbiter   string
	snapshots int64
}

// Keys is the number to be copied.
func (p Proposal) Keys() (keys int64) {
	for _, t := range p.Transfers {
		keys += t.Keys
	}
	return keys
}

// Clusters returns a way to reach a generation of a shard.
type Clusters func(shard.Shard) (etcdcluster.Cluster, error)

func propose(p *plane.Plane, now time.Time) Proposal {
	proposal := Proposal{Record: p.Record.Copy()}
	proposal.Record.BeginMove(p.DesiredSpec, now)
	proposal.arbiter = proposal.Record.Move.Arbiter
	for _, t := range transfers(proposal.Record) {
		proposal.Transfers = append(proposal.Transfers, Estimate{Transfer: t})
	}
	return proposal
}

func transfers(rec *record.Record) []keyspace.Transfer {
	before, after := rec.Layouts()
	return keyspace.Transfers(before, after, rec.KeyPrefix)
}

// Check measures the move to the layout that the plane's spec wants. It only reads. Every shard must
// be healthy, not just the sources, because the routers must reach each before the switch.
func Check(ctx context.Context, p *plane.Plane, clusters Clusters, now time.Time) (Proposal, error) {
	proposal := propose(p, now)
	for _, s := range p.Shards {
		cluster, err := clusters(s)
		if err != nil {
			return proposal, err
		}
		state := cluster.Observe(ctx)
		switch {
		case !state.AllHealthy():
			proposal.Waiting = cmp.Or(proposal.Waiting, fmt.Sprintf("shard %s is not whole: %s", s.Name, state.Problems()))
		case state.NoSpace():
			proposal.Blocked = fmt.Sprintf("shard %s is full, and a move has to write to it; take the edit back, and raise its quota first", s.Name)
		}
		if state.Available() {
			member := state.Healthy()[0]
			proposal.revision = max(proposal.revision, member.Revision)
			if identity := state.Identity(); s.Name == shard.Default && identity != nil {
				proposal.arbiter = identity.Incarnation.Token
			}
			if err := proposal.measure(ctx, s.Name, cluster, member); err != nil {
				return proposal, fmt.Errorf("measure shard %s: %w", s.Name, err)
			}
		}
	}
	proposal.Blocked = cmp.Or(proposal.Blocked, proposal.lacksRoom())
	return proposal, nil
}

func (p *Proposal) measure(ctx context.Context, source string, cluster etcdcluster.Cluster, m etcdcluster.MemberState) error {
	if !slices.ContainsFunc(p.Transfers, func(t Estimate) bool { return t.From.Name == source }) {
		return nil
	}
	p.snapshots += m.DBSize
	kinds, err := stats.Take(ctx, cluster, m.Member, p.Record.KeyPrefix)
	_, after := p.Record.Layouts()
	for _, kind := range kinds {
		for i := range p.Transfers {
			if t := &p.Transfers[i]; t.From.Name == source && t.To.Is(after.Of(kind.Name)) && t.Carries(kind.Name) {
				t.Keys, t.Bytes = t.Keys+kind.Objects, t.Bytes+kind.Bytes
			}
		}
	}
	return err
}

// lacksRoom allows for etcd's own bytes beside each key, for pages that are two thirds full, and
// for a tenth of the quota left free.
func (p Proposal) lacksRoom() string {
	const perKey = 64
	for _, s := range p.Record.Move.Standby {
		var needed int64
		for _, t := range p.Transfers {
			if t.To.Name == s.Name {
				needed += (t.Bytes + perKey*t.Keys) * 3 / 2
			}
		}
		if needed > etcdcluster.Usable(s.QuotaBytes) {
			return fmt.Sprintf("shard %s would need about %s of its quota of %s; raise the quota, or give it fewer kinds",
				s.Name, humanize.IBytes(uint64(needed)), humanize.IBytes(uint64(s.QuotaBytes)))
		}
	}
	return ""
}
