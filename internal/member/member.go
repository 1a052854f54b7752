// Package member readies an etcd member's volume and configuration, before etcd starts on them.
//
// etcd is always told that its cluster exists, so it can never start a history by itself. A founder
// is given a data directory instead, and any other empty member is added to the running cluster.
package member

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/atomicfile"
	"github.com/shardplane/shardplane/internal/etcdcluster"
	"github.com/shardplane/shardplane/internal/record"
)

// Member is one member of a shard, and how it runs.
type Member struct {
	Name  string
	Shard string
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
	Join    Start = "join as a learner"
)

// ErrDataLost means that a shard's only copy is gone. Trying again does not help.
var ErrDataLost = errors.New("the shard's only volume is empty though it once held data, so it is not started empty; put the volume back")

// ErrReadOnly means that the volume belongs to another user. Trying again does not help.
var ErrReadOnly = errors.New("use a storage class whose driver applies fsGroup, or change the volume's owner")

// decide picks the start of a member that has no data.
func decide(s *record.Shard) (Start, error) {
	switch {
	case s.Phase == record.Founding:
		return Found, nil
	case s.Replicas > 1:
		return Join, nil
	case s.Storage.Type == v1alpha1.EmptyDir:
		return Refound, nil
	}
	return "", ErrDataLost
}

// Prepare readies the volume and writes etcd's configuration to configFile.
//
// readRecord must read the record live, never from a cache. It is called only for a member without
// data of its own. Prepare makes one attempt, and it is safe to call again after any failure or crash.
func (m Member) Prepare(ctx context.Context, configFile string, readRecord func(context.Context) (*record.Record, error)) (Start, error) {
	if !slices.ContainsFunc(m.Peers, m.is) {
		return "", fmt.Errorf("%s is not a member of shard %s", m.Name, m.Shard)
	}
	if err := m.checkWritable(); err != nil {
		return "", err
	}
	start, peers := Restart, m.Peers
	log, err := m.logSegment()
	if err == nil && (log == "" || m.wasRemoved(ctx, log)) {
		start, peers, err = m.fill(ctx, readRecord)
	}
	if err != nil {
		return "", err
	}
	config, err := m.etcdConfig(peers)
	if err != nil {
		return "", err
	}
	return start, atomicfile.Write(configFile, config)
}

// fill gives an empty member its place, and returns the members that its cluster now has.
func (m Member) fill(ctx context.Context, readRecord func(context.Context) (*record.Record, error)) (Start, []etcdcluster.Member, error) {
	rec, err := readRecord(ctx)
	if err != nil {
		return "", nil, fmt.Errorf("read the plane's record: %w", err)
	}
	shard := rec.Shard(m.Shard)
	if shard == nil {
		return "", nil, fmt.Errorf("the plane's record has no shard %s", m.Shard)
	}
	if !shard.Seats(slices.IndexFunc(m.Peers, m.is)) {
		return "", nil, fmt.Errorf("%s is leaving shard %s, so it does not join", m.Name, m.Shard)
	}
	start, err := decide(shard)
	if err != nil {
		return "", nil, err
	}
	identity := rec.Identity(shard)
	if start == Join || start == Found && m.ranBefore(ctx) {
		peers, err := m.join(ctx, identity)
		return Join, peers, err
	}
	identity.Incarnation = shard.Incarnation
	if start == Refound {
		identity.Incarnation = rec.NextIncarnation(time.Now())
	}
	m.Peers = m.Peers[:min(len(m.Peers), int(shard.Replicas))]
	return start, m.Peers, m.found(identity)
}

func (m Member) is(peer etcdcluster.Member) bool { return peer.Name == m.Name }

func (m Member) self() etcdcluster.Member { return m.Peers[slices.IndexFunc(m.Peers, m.is)] }

// logSegment returns a file of the write-ahead log, by which etcd too tells that it has data, or
// nothing. A fresh volume's lost+found does not count.
func (m Member) logSegment() (string, error) {
	dir := filepath.Join(m.DataDir(), "member", "wal")
	entries, err := os.ReadDir(dir)
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return filepath.Ext(e.Name()) == ".wal" }); i >= 0 {
		return filepath.Join(dir, entries[i].Name()), nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return "", err
}

func (m Member) checkWritable() error {
	probe, err := os.CreateTemp(m.Volume, ".probe-*")
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("user %d cannot write to the volume of %s at %s; %w", os.Getuid(), m.Name, m.Volume, ErrReadOnly)
	}
	if err != nil {
		return fmt.Errorf("write to the volume of %s: %w", m.Name, err)
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// clearDataDir makes way for a new data directory. etcd cannot start on what lies there,
// but a person may yet want it.
func (m Member) clearDataDir() error {
	if err := os.Remove(m.DataDir()); err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return atomicfile.Rename(m.DataDir(), fmt.Sprintf("%s.set-aside-%d", m.DataDir(), time.Now().UnixNano()))
}
