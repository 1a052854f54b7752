package reconcile

import (
	"context"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/admin"
	"github.com/shardplane/shardplane/internal/apiserver/guest"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/recorder"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/runbook"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/internal/router"
	"github.com/shardplane/shardplane/support/shard"
)

// Runtime runs one plane's programs, as pods or as processes. It decides nothing.
//
// The background jobs keep it for as long as the plane lives, and call it concurrently.
type Runtime interface {
	// Record reads the record live. Update does so too, and saves the change unless someone else has written
	// meanwhile. Both return record.ErrStale if the record is gone, or is no longer this plane's.
	Record(ctx context.Context) (*record.Record, error)
	Update(ctx context.Context, change func(*record.Record) error) error
	// SpecGeneration is that of the newest spec.
	SpecGeneration(ctx context.Context) (int64, error)

	// Programs lists all that runs.
	Programs(ctx context.Context, rec *record.Record, from Source) (observed.Programs, error)
	// Members describes a shard's members. Inspect does so with what takes longer: their nodes and disks.
	Members(ctx context.Context, rec *record.Record, s shard.Shard, from Source) (observed.Members, error)
	Inspect(ctx context.Context, rec *record.Record, s shard.Shard, from Source) (observed.Members, error)
	// Calm reports whether each of these instances says that it has no trouble. A runtime that cannot ask says no.
	Calm(ctx context.Context, s shard.Shard, instances []string) bool

	// Stop ends a member's instance, or returns record.ErrStale if it has another by now. The runtime makes the next.
	Stop(ctx context.Context, s shard.Shard, m observed.Member, how StopMode) error
	// Release deletes a volume that no member uses.
	Release(ctx context.Context, v observed.Volume) error
	// StopControllers ends them, and starts none while the record holds them. It names what has yet to end.
	StopControllers(ctx context.Context) (left string, _ error)
	// StopServers ends the apiservers of the layout that the move leaves, and names one that is not provably gone.
	StopServers(ctx context.Context, m *record.Move) (left string, _ error)
	// Router asks an apiserver's how it stands. Hurry has that read the record again, if it might not soon.
	Router(ctx context.Context, server observed.Instance) (router.Status, error)
	Hurry(ctx context.Context, server observed.Instance) error
	// Recorder asks that of continuous backup how far it has come.
	Recorder(ctx context.Context) (recorder.Status, error)
	// Route sends clients to the apiservers of the record's layout, as Applier.Ensure does.
	Route(ctx context.Context, rec *record.Record) error
	// Discard deletes the mover, and the members and volumes of generations. It names what is left.
	Discard(ctx context.Context, shards []shard.Shard) (left string, _ error)
	// Lock runs work while it holds the shard's maintenance lock.
	Lock(ctx context.Context, s shard.Shard, purpose Purpose, work func(context.Context) error) error

	// Event tells the plane's users of something that has happened. kind is Normal or Warning.
	Event(kind, reason, message string)
	Access
}

// Access is the way to a plane's servers and keys.
type Access interface {
	Etcd(ctx context.Context, s shard.Shard) (Etcd, error)
	API(ctx context.Context, server observed.Instance) (API, error)
	// Secrets reads live.
	Secrets() credentials.Store
	Target() runbook.Target
}

// Applier is the part of a runtime that serves for one pass, on that pass's spec and record.
type Applier interface {
	// Save stores the record, or returns record.ErrStale if someone else has written first.
	Save(ctx context.Context) error
	// Resolve joins the spec with the record, or lists why this runtime cannot run that.
	Resolve() (*plane.Plane, field.ErrorList)
	// Addresses are where the plane is reached now.
	Addresses(ctx context.Context, p *plane.Plane) (record.Addresses, error)
	// Keys calls SyncKeys on the runtime's stores.
	Keys(ctx context.Context, p *plane.Plane) (Keys, error)

	// Build works out how each program is to be configured. The record must say so before Ensure runs that.
	Build(ctx context.Context, p *plane.Plane, keys Keys) ([]record.Workload, error)
	Ensure(ctx context.Context, holds []Hold) (observed.Applied, error)

	// Reachable says why backups cannot go to a location, or come from it, if they cannot.
	Reachable(location.Location) error
	// Backup says how the record's backup stands, which Ensure starts.
	Backup(ctx context.Context, run *record.BackupRun) (observed.Backup, error)
	// ConsiderRestore has the record follow the latest request to restore in place. objection may refuse it.
	ConsiderRestore(p *plane.Plane, objection func(location.Location) error)
	// RestoreSource says what has been found in the source of the record's restore, which may be nil.
	RestoreSource(ctx context.Context, r *record.Restore) (restore.Report, error)
	// RestoreTrouble says what keeps that from being read, if anything.
	RestoreTrouble(ctx context.Context, r *record.Restore) string
}

// Source says how fresh an answer must be.
type Source int

// A step that cannot be undone rests on Live.
const (
	Cached Source = iota
	Live
)

// StopMode says how an instance ends.
type StopMode int

// The modes.
const (
	// Evict is graceful, and respects a disruption budget. Replace gives up the volume too.
	Evict StopMode = iota
	Replace
	// Delete is graceful, and asks no budget.
	Delete
	// Kill is quick, but the next instance waits for this one's end.
	Kill
	// Abandon does not wait for a node that is gone. Discard gives up the volume too.
	Abandon
	Discard
)

// Purpose is what a shard's lock is taken for.
type Purpose string

// The purposes.
const (
	ToRestart    Purpose = "restart"
	ToHeal       Purpose = "heal"
	ToDefragment Purpose = "defrag"
)

// Hold keeps components as they run now.
type Hold struct {
	// Until completes "it waits for".
	Until      string
	Components []string
}

// API is one apiserver, as package admin reaches it.
type API interface {
	IsolateShards(ctx context.Context, shards []shard.Shard) error
	BindAdmins(ctx context.Context) error
	ApplyAddOns(ctx context.Context, in guest.Input) ([]v1alpha1.AddOnStatus, error)
	AddOnHealth(ctx context.Context) (guest.Health, error)
	Publish(ctx context.Context, clients, frontProxy []byte) error
	RewriteSecrets(ctx context.Context) error
	MinorVersion(ctx context.Context) (string, error)
	HasNames(ctx context.Context, names []string) bool
	Unreachable(ctx context.Context, p *plane.Plane) ([]string, error)
	Unmatched(ctx context.Context, entries []string) (undefined, aggregated []string, _ error)
	ReadKinds(ctx context.Context, rec *record.Record, shard string) error
	CachesCurrent(ctx context.Context, rec *record.Record, shard string) (bool, error)
	Lease(ctx context.Context, program string) (admin.Lease, error)
	LeaseRefusal(ctx context.Context, program string) string
	HasDefaultAccount(ctx context.Context) bool
	Close()
}
