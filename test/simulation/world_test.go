package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// world is all that outlives a crash.
type world struct {
	*rand.Rand
	// hcp and record are replaced whole, and never changed.
	hcp    *v1alpha1.HostedControlPlane
	record *record.Record
	files  files
	synced *keys

	sets        []*set
	deployments []*deployment
	// founded has each history that began with several founders, by its token.
	founded map[string]*cluster
	// route is the layout whose apiservers clients reach.
	route              int
	controllersStopped bool
	// secretKeys are those that some Secret is stored with.
	secretKeys map[string]bool
	// locks has the job that holds each shard's.
	locks map[string]context.Context

	stormy  bool
	serial  uint64
	writes  int
	wakeups chan struct{}

	mu       sync.Mutex
	story    []line
	reasons  map[string]bool
	breaches []error
}

type line struct {
	at     time.Time
	format string
	args   []any
}

func (w *world) tell(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.story = append(w.story, line{time.Now(), format, args})
}

func (w *world) breach(format string, args ...any) {
	w.tell("BREACH: "+format, args...)
	w.breaches = append(w.breaches, fmt.Errorf(format, args...))
}

func (w *world) tale() string {
	var text strings.Builder
	for _, l := range w.story {
		fmt.Fprintf(&text, "%5s  %s\n", l.at.Sub(epoch), fmt.Sprintf(l.format, l.args...))
	}
	return text.String()
}

func (w *world) wake() {
	select {
	case w.wakeups <- struct{}{}:
	default:
	}
}

func (w *world) newID() string {
	w.serial++
	return strconv.FormatUint(w.serial, 10)
}

func (w *world) store(rec *record.Record) {
	w.record = rec
	w.writes++
	w.wake()
}

func (w *world) setOf(sh shard.Shard) *set {
	for _, s := range w.sets {
		if s.shard.Name == sh.Name && s.shard.Generation == sh.Generation {
			return s
		}
	}
	return nil
}

// tick is one second of all that goes on by itself, and of the clients.
func (w *world) tick() {
	for _, s := range w.sets {
		for i := range s.pods {
			for range w.IntN(4) {
				s.act(i)
			}
		}
		s.write()
	}
	for _, d := range w.deployments {
		for range w.IntN(4) {
			w.actOn(d)
		}
		w.reconnect(d)
	}
	w.judgeServers()
}
