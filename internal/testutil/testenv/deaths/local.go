package deaths

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
)

// poll is far shorter than the time between two rotations of a log.
const poll = 200 * time.Millisecond

var damagedPIDs sync.Map

// Damaged says that the test damages the files of the member that runs, or last ran, as pid. That
// member may then crash and panic, until it is given new files.
func Damaged(pid int) { damagedPIDs.Store(pid, true) }

// Watch follows the logs of a local plane. To ask for the end of a process, kill it with threads.Signal.
type Watch struct {
	logs string
	stop context.CancelFunc

	mu      sync.Mutex
	tails   []*tail
	history history
	panics  []Death
	allowed []Allowance
	broken  error
	closed  bool
}

// Guard follows the plane in dir, which need not exist yet, and checks it when the test ends.
// Call it before the cleanup that stops the plane is registered, so that the stop is checked too.
func Guard(t testing.TB, dir string) *Watch {
	ctx, stop := context.WithCancel(context.Background())
	w := &Watch{logs: filepath.Join(dir, "logs"), stop: stop, history: history{latest: map[string]*run{}}}
	go wait.UntilWithContext(ctx, func(context.Context) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.read()
	}, poll)
	t.Cleanup(func() {
		if err := w.Check(); err != nil {
			t.Error(err)
		}
		w.Close()
	})
	return w
}

// Allow asks for ends, until the next Check.
func (w *Watch) Allow(allowed ...Allowance) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.allowed = append(w.allowed, allowed...)
}

// Check judges what has happened since the last Check.
func (w *Watch) Check() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.read()
	if last := w.history.latest[supervisor]; last != nil && threads.Ended(last.pid) == nil {
		w.read() // its last words
		if w.history.latest[supervisor] == last {
			w.history.loseSupervisor()
		}
	}
	var deaths []Death
	for _, e := range w.history.ends {
		deaths = append(deaths, w.history.death(e))
	}
	for _, d := range w.panics {
		d.Damaged = w.history.damaged(d.Process)
		deaths = append(deaths, d)
	}
	err := errors.Join(w.broken, Judge(deaths, w.allowed...))
	w.history.ends, w.history.runs = nil, slices.Collect(maps.Values(w.history.latest))
	w.panics, w.allowed, w.broken = nil, nil, nil
	return err
}

// Close ends the watch early, for a plane that has been found to be broken.
func (w *Watch) Close() {
	w.stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range w.tails {
		_ = t.file.Close()
	}
	w.tails, w.history, w.panics, w.closed = nil, history{}, nil, true
}

func (w *Watch) read() {
	if w.closed {
		return
	}
	w.openNew()
	for _, t := range w.tails {
		name := strings.TrimSuffix(filepath.Base(t.file.Name()), ".log")
		text, err := t.next()
		if err != nil {
			w.broken = err
		}
		w.panics = append(w.panics, Panics(name, text)...)
		if name == supervisor {
			for line := range strings.Lines(string(text)) {
				w.history.read(line)
			}
		}
	}
}

// openNew passes over what it cannot find, because the directory comes and goes.
func (w *Watch) openNew() {
	entries, _ := os.ReadDir(w.logs)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || filepath.Ext(entry.Name()) != ".log" {
			continue
		}
		if slices.ContainsFunc(w.tails, func(t *tail) bool { return t.is(info) }) {
			continue
		}
		if file, err := os.Open(filepath.Join(w.logs, entry.Name())); err == nil {
			w.tails = append(w.tails, &tail{file: file})
		}
	}
}
