package reconcile

import (
	"context"
	"fmt"
	"slices"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile/observed"
	"github.com/shardplane/shardplane/support/shard"
)

// shardTask is one managed shard as a pass found it. The shard's jobs are its methods.
type shardTask struct {
	*Reconciler
	runtime   Runtime
	namespace string
	// built is the shard's part of the record, and shard the same with the spec's update strategy.
	record *record.Record
	built  record.Shard
	shard  shard.Shard
	// desired is nil while the spec is not acted on.
	desired *record.Desired
	subject observed.Subject
	// request is the latest to rebuild the shard.
	request string
	policy  heal.Policy
	// full marks the members whose volumes had no room at the last observation.
	full [shard.MaxReplicas]bool
	// urgent lets members restart during a move.
	urgent bool
}

// reread returns the task by the live record.
func (t shardTask) reread(ctx context.Context) (shardTask, error) {
	rec, err := t.runtime.Record(ctx)
	if err != nil {
		return t, err
	}
	built := rec.Shard(t.built.Name)
	if rec.ID != t.record.ID || built == nil || built.Generation != t.built.Generation {
		return t, record.ErrStale
	}
	t.record, t.built, t.shard = rec, *built, built.Built()
	return t, nil
}

// checkIdentity returns an error unless the members serve this shard's data.
func (t shardTask) checkIdentity(state etcdcluster.State) error {
	return t.record.Identity(&t.built).Check(state.Identity())
}

func (t shardTask) tell(kind, reason, format string, args ...any) {
	t.runtime.Event(kind, reason, fmt.Sprintf("shard %s: %s", t.built.Name, fmt.Sprintf(format, args...)))
}

// named returns the member of that name, which the shard is known to have.
func named(members observed.Members, name string) observed.Member {
	return members.List[slices.IndexFunc(members.List, func(m observed.Member) bool { return m.Name == name })]
}
