package recorder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/ptr"

	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/backup/changelog"
	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/router/guard"
)

// markGap and the time of a read make the margin of a restore. A read that takes markTimeout gives no mark.
const markGap, markTimeout = 200 * time.Millisecond, time.Second

// marksAhead lets marks go on while the session waits, as for a record that cannot be read.
const marksAhead = 256

var errFenced = errors.New("kinds are being switched to another shard")

// marked is a mark, or else why there is none.
type marked struct {
	changelog.Mark
	failure error
}

// keepMarking asks the shards of one layout for their revisions, until ctx ends.
func keepMarking(ctx context.Context, layout int, followers []*follower, to chan<- marked) {
	for delay.Sleep(ctx, markGap) {
		select {
		case to <- mark(ctx, layout, followers):
		case <-ctx.Done():
		}
	}
}

// mark goes without an optional shard that does not answer.
func mark(ctx context.Context, layout int, followers []*follower) marked {
	revisions, failures := make([]int64, len(followers)), make([]error, len(followers))
	var reads sync.WaitGroup
	for i, f := range followers {
		reads.Go(func() { revisions[i], failures[i] = f.revision(ctx, layout) })
	}
	reads.Wait()
	m := changelog.Mark{Time: time.Now().UTC().Add(time.Millisecond).Truncate(time.Millisecond), Revisions: map[string]int64{}}
	for i, f := range followers {
		if err := failures[i]; err == nil {
			m.Revisions[f.shard.Name] = revisions[i]
		} else if f.need == backup.Required || errors.Is(err, errFenced) {
			return marked{failure: fmt.Errorf("shard %s: %w", f.shard.Name, err)}
		}
	}
	return marked{Mark: m}
}

// revision fails behind the fence of a later layout, whose writes may go to a shard that is not followed yet.
func (f *follower) revision(ctx context.Context, layout int) (int64, error) {
	l := f.link.Load()
	if l == nil {
		return 0, errors.New("no member answers" + ptr.Deref(f.unreached.Load(), ""))
	}
	state, revision, err := guard.Fetch(ctx, l.ClientConn, 0, markTimeout)
	switch {
	case err != nil && ctx.Err() == nil:
		l.drop() // the member may be frozen, and its watch merely silent
		return 0, errors.New(etcdcluster.Explain(err))
	case slices.ContainsFunc(state.Closures, func(r guard.Rule) bool { return r.Move > layout }):
		return 0, errFenced
	}
	return revision, err
}
