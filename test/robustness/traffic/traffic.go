// Package traffic writes, reads and watches one kind through an apiserver, and records what it sees.
//
// It needs the right to do so in the default namespace, and leaves its objects there.
package traffic

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/test/internal/schemaless"
)

// Source is the traffic of one kind. Its watchers last for the whole run, and its clients for a round.
type Source struct {
	store    store
	epoch    time.Time
	random   *rand.Rand
	rounds   int
	watchers []*watcher
	cancel   context.CancelFunc
	watching sync.WaitGroup
}

// Start begins to watch. Times are counted from epoch.
func Start(ctx context.Context, config *rest.Config, kind Kind, seed uint64, epoch time.Time) (*Source, error) {
	if kind.resource == Widgets.resource {
		if _, err := schemaless.Define(ctx, config, kind.resource.Group, kind.kind, kind.resource.Resource); err != nil {
			return nil, err
		}
	}
	// The name of the run is not seeded, so that runs can share a plane.
	store, err := newStore(config, kind, utilrand.String(5))
	if err != nil {
		return nil, err
	}
	s := &Source{store: store, epoch: epoch, random: rand.New(rand.NewPCG(seed, 0))}
	ctx, s.cancel = context.WithCancel(ctx)
	for _, cached := range []bool{false, true} {
		w := &watcher{store: store, now: s.now, cached: cached}
		s.watchers = append(s.watchers, w)
		s.watching.Go(func() { w.run(ctx) })
	}
	return s, nil
}

// Stop ends the watchers.
func (s *Source) Stop() {
	s.cancel()
	s.watching.Wait()
}

func (s *Source) now() time.Duration { return time.Since(s.epoch) }
