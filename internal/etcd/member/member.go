// Package member readies an etcd member's volume and configuration, before etcd starts on them.
//
// etcd is always told that its cluster exists, so it can never start a history by itself. A founder
// is given a data directory instead, and any other empty member is added to the running cluster.
package member

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/atomicfile"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Member is one member of a shard, and how it runs.
type Member struct {
	Name  string
	Shard string
	// Generation is the shard's.
	Generation int
	// Peers are the shard's members by ordinal, this one among them. Those beyond the record's
	// number are looked for, but not counted on.
	Peers []etcdcluster.Member
	// Volume is the directory that holds the data directory. It may hold other things too.
	Volume string
	// ListenIP is the address to bind. The ports are those of the member's URLs.
	ListenIP string
	// MetricsURL is where etcd serves metrics and probes, in the clear. It is optional.
	MetricsURL string
	QuotaBytes int64
	// NoFsync is for volumes whose contents are thrown away after a reboot.
	NoFsync bool

	// Server and Peer are what the two ports show and trust. Client is for talking to the others.
	Server, Peer, Client etcdcluster.TLSFiles
	TLSMinVersion        string
	Ciphers              []string

	// Seed writes the shard's part of a restore or a move to a new file. It is needed only while the record has one.
	Seed func(ctx context.Context, from record.Seed, file string) error

	// Unattended lets the only member of a shard in memory start empty without waiting for a rebuild.
	Unattended bool

	// ticket is that of the Waiter, if there is one.
	ticket string
}

// DataDir is etcd's data directory.
func (m Member) DataDir() string { return filepath.Join(m.Volume, "data") }

// Start is how a member comes to have its place in the cluster.
type Start string

// The ways to start.
const (
	Restart Start = "restart with its data"
	Found   Start = "found the cluster"
	Refound Start = "found a new, empty history"
	Rebuild Start = "found the rebuilt shard"
	Join    Start = "join as a learner"
)

// Held is why a member cannot start until something happens to its shard. Package heal sees to
// that, so the wait has no limit.
type Held struct {
	error
	// halted is true when the record says so.
	halted bool
}

// Hold marks err as a reason to wait.
func Hold(err error) error { return Held{error: err} }

func (h Held) Unwrap() error { return h.error }

// ErrDataLost means that a shard's only copy is gone.
var ErrDataLost = errors.New("the shard's only volume is empty though it once held data, so it is not started empty")

// ErrReadOnly means that the volume belongs to another user. Trying again does not help.
var ErrReadOnly = errors.New("use a storage class whose driver applies fsGroup, or change the volume's owner")

// ReadRecord must read the record live, never from a cache.
type ReadRecord func(context.Context) (*record.Record, error)

// Prepare readies the volume and writes etcd's configuration to configFile. It makes one attempt,
// and it is safe to call again after any failure or crash.
func (m Member) Prepare(ctx context.Context, configFile string, read ReadRecord) (Start, error) {
	if !slices.ContainsFunc(m.Peers, m.is) {
		return "", fmt.Errorf("%s is not a member of shard %s", m.Name, m.Shard)
	}
	if err := m.checkWritable(); err != nil {
		return "", err
	}
	if err := m.finishFounding(); err != nil {
		return "", err
	}
	rec, err := read(ctx)
	if err != nil {
		return "", fmt.Errorf("read the plane's record: %w", err)
	}
	start, err := m.choose(ctx, rec)
	if err != nil {
		return "", err
	}
	peers, err := m.fill(ctx, start, rec, read)
	if err != nil {
		return "", err
	}
	config, err := m.etcdConfig(peers)
	if err != nil {
		return "", err
	}
	return start, atomicfile.Write(configFile, config)
}

// choose looks at the volume, and where that leaves a doubt, at the other members.
func (m Member) choose(ctx context.Context, rec *record.Record) (Start, error) {
	s := m.built(rec)
	if s == nil {
		return "", fmt.Errorf("the plane's record has no shard %s", m.Shard)
	}
	log, err := m.logSegment()
	if err != nil {
		return "", err
	}
	own := Own{Name: m.Name, Ticket: m.ticket, HasData: log != "", Seated: s.HasMember(slices.IndexFunc(m.Peers, m.is))}
	// A generation that is aside is not healed, and no controller reads it.
	own.Unattended = m.Unattended || rec.Shard(m.Shard) != s
	if label := m.label(); label != nil && own.HasData && rec.Identity(s).Check(label) == nil {
		own.StartRevision = label.Incarnation.StartRevision
	}
	start, err := Decide(s, own)
	if start == Restart && m.wasRemoved(ctx, log, s.Replacing.Member == m.Name) {
		own.HasData = false
		start, err = Decide(s, own)
	}
	if start == Found && m.ranBefore(ctx) {
		return Join, nil
	}
	return start, err
}

// fill gives the member its place, and returns the members that its cluster now has.
func (m Member) fill(ctx context.Context, start Start, rec *record.Record, read ReadRecord) ([]etcdcluster.Member, error) {
	s := m.built(rec)
	f := founding{identity: rec.Identity(s), founders: m.Peers[:min(len(m.Peers), int(s.Replicas))]}
	f.inMemory, f.routing, f.touched = s.Storage.Type == v1alpha1.EmptyDir, fencesOf(rec, s), touched(rec, s)
	f.stillWanted = func() error {
		now, err := read(ctx)
		if err == nil && (m.built(now) == nil || m.built(now).Phase != s.Phase || m.built(now).Rebuild.Order.Incarnation.Token != s.Rebuild.Order.Incarnation.Token) {
			return Hold(fmt.Errorf("shard %s has changed meanwhile", m.Shard))
		}
		return err
	}
	switch start {
	case Join:
		return m.join(ctx, f.identity, f.founders, f.inMemory)
	case Found:
		f.identity.Incarnation, f.seeded = s.Incarnation, rec.SeedOf(s)
	case Refound:
		f.identity.Incarnation = rec.NextIncarnation(time.Now())
	case Rebuild:
		f.identity.Incarnation, f.source, f.founders = s.Rebuild.Order.Incarnation, s.Rebuild.Order.Source, []etcdcluster.Member{m.self()}
	case Restart:
		return m.Peers, nil
	}
	return f.founders, m.found(ctx, f)
}

func (m Member) built(rec *record.Record) *record.Shard { return rec.Generation(m.Shard, m.Generation) }

func (m Member) is(peer etcdcluster.Member) bool { return peer.Name == m.Name }

func (m Member) self() etcdcluster.Member { return m.Peers[slices.IndexFunc(m.Peers, m.is)] }
