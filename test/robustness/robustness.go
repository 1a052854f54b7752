// Package robustness injects faults into a plane under traffic, and has a checker judge what clients saw.
//
// It knows nothing of how the plane runs. docs/internals/robustness.md describes the method.
package robustness

import (
	"context"
	"time"

	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/test/robustness/history"
	"github.com/shardplane/shardplane/test/robustness/traffic"
)

// Target is a plane to disturb.
type Target struct {
	// Config must keep working through every fault.
	Config *rest.Config
	Shards []Shard
	// Healed returns nil if the plane is whole. It is asked until then, and may also wait itself.
	Healed func(context.Context) error

	// APIServers returns a text that changes when an apiserver restarts. It is optional.
	APIServers func(context.Context) (string, error)
	// Compactions is set for a plane in compressed time, and is the function of that name for a shard.
	// Its Events expire after a Period.
	Compactions func(ctx context.Context, shard string) (int64, error)
	// Deaths returns an error if a process has ended or panicked unasked since it was last called.
	// It is optional, and asked once after each round.
	Deaths func() error
	// Members has all members of a shard hash the same revisions. It is optional, and asked until it succeeds.
	Members func(ctx context.Context, shard string) ([]history.Member, error)
}

// Shard says where kinds are stored.
type Shard struct {
	Name     string
	InMemory bool
	Kinds    []traffic.Kind
}

// Fault is one thing that goes wrong, once.
type Fault struct {
	// Kind is the fault's row in the report, and Victim says what it strikes.
	Kind, Victim string
	// Inject causes the fault, and takes any step that it asks of a person.
	Inject func(context.Context) (Evidence, error)
	// MayLose is by shard. A persistent shard cannot be allowed to lose Everything.
	MayLose           map[string]history.Loss
	RestartsAPIServer bool

	// Moves has each kind that the fault has copied into a new etcd cluster, once for each time. That
	// includes the kinds that were already in a shard which gains one. Their objects must keep their
	// values, UIDs and resourceVersions.
	// The evidence must wait for the end of the last move.
	Moves []traffic.Kind
	// DropsRouter allows one event without a change for each object that an earlier move may have copied.
	DropsRouter bool
	// Shards, if set, replaces the target's from this fault on, and is what MayLose refers to. It
	// must have the same kinds.
	Shards []Shard
}

// Evidence returns nil once a fault has left its mark, such as a new process or member ID. It is
// asked before Healed, so that a plane which has yet to notice does not pass as healed.
type Evidence func(context.Context) error

// Options are the settings of a run. Its limits bound waits, and are no measure of speed.
type Options struct {
	// Seed drives the clients.
	Seed uint64
	// HealLimit runs from the start of a fault until the plane is whole. The default is 3 minutes.
	HealLimit time.Duration
	// SettleLimit is for each of these on a whole plane: writes flow, watchers catch up, members
	// give their hashes, the checker decides on a key. The default is 90 seconds.
	SettleLimit time.Duration
	// Logf, if set, gets a line for each fault.
	Logf func(format string, args ...any)
}
