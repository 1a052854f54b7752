package recorder

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/credentials"
)

// keysInterval finds a key that has changed without a word in the record.
const keysInterval = 10 * time.Minute

// keyWatch puts the plane's keys into the changes whenever they differ, and before any Secret that needs a new one.
type keyWatch struct {
	last archive.Keys
	// read is when they last were, and stamp is what the record then said of them.
	read  time.Time
	stamp string
	// used names each key that a value has had so far.
	used []string
}

// follow is for a record that has just been read. Once it has had the keys, a failure can wait for the next.
func (w *keyWatch) follow(ctx context.Context, s *session) error {
	stamp := fmt.Sprint(s.rec.Keyring, s.rec.Trust.Rotations)
	if stamp == w.stamp && time.Since(w.read) < keysInterval {
		return nil
	}
	if err := w.store(ctx, s); err == nil {
		w.stamp = stamp
	} else if w.read.IsZero() {
		return err
	}
	return nil
}

// before is for a value that is about to be stored.
func (w *keyWatch) before(ctx context.Context, s *session, value []byte) error {
	name := encryption.KeyOf(value)
	if name == "" || slices.Contains(w.used, name) {
		return nil
	}
	w.used = append(w.used, name)
	if stored, err := encryption.Load(ctx, w.last.Items, 0); err == nil && stored.Reads(name) {
		return nil
	}
	return w.store(ctx, s)
}

func (w *keyWatch) store(ctx context.Context, s *session) (err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var keys archive.Keys
	if keys.Items, keys.Rotations, err = credentials.Carry(ctx, s.Host.Keys(), s.rec.Trust); err != nil {
		return fmt.Errorf("read the plane's keys: %w", err)
	}
	if w.read = time.Now(); !reflect.DeepEqual(keys, w.last) {
		w.last = keys
		s.open.body, err = s.open.body.WithKeys(keys)
	}
	return err
}
