// Package recorder is continuous backup: it follows a plane's shards, and stores their changes in segments.
//
// All that it knows is in the store, so it may die at any point. It never holds etcd up: changes wait for
// the store on disk, up to a limit, and after that in etcd's own history. docs/internals/continuous.md has the rules.
package recorder

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/changelog"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/objstore"
	"github.com/shardplane/shardplane/internal/backup/seal"
	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/plane/record"
)

const (
	defaultInterval = 10 * time.Second
	retryGap        = time.Second
	// stopLimit is how long the last segment has to reach the store.
	stopLimit = 5 * time.Second
)

// Wanted reports whether a plane is to have a recorder now.
func Wanted(spec *v1alpha1.HostedControlPlaneSpec, rec *record.Record) bool {
	return spec.Backups.Continuous != nil && rec.Completed && !rec.Hibernated
}

// Interval is the longest that a change waits to be stored.
func Interval(c *v1alpha1.ContinuousBackup) time.Duration {
	if c == nil || c.Interval == nil {
		return defaultInterval
	}
	return c.Interval.Duration
}

// Job is the recording of one plane.
type Job struct {
	Host backup.Host
	// Settings are those of the spec that was last acted on.
	Settings v1alpha1.Backups
	// Access reads the store's credentials, which may have been replaced.
	Access func(context.Context) (objstore.Access, error)
	// Dir is the job's own, for segments that wait for the store.
	Dir    string
	Report func(Status)
	Log    *slog.Logger
}

// Run returns once ctx has ended, and the last changes have had their chance to be stored.
func (j Job) Run(ctx context.Context) {
	status := &tracker{report: j.Report, log: j.Log, problems: map[activity]string{}}
	for gap := time.Duration(0); delay.Sleep(ctx, gap); gap = min(max(retryGap, 2*gap), 15*retryGap) {
		if err := j.attempt(ctx, status); ctx.Err() == nil {
			status.note(recording, err)
		}
	}
}

// attempt goes on from the index in the store.
func (j Job) attempt(ctx context.Context, status *tracker) (err error) {
	s := &session{Job: j, status: status, run: strings.ToLower(rand.Text()[:8]), began: make(chan changelog.Era, 1)}
	if err := s.describe(ctx); err != nil {
		return err
	}
	to, unparsed := location.Parse(j.Settings.To)
	s.recipients, err = seal.ParseRecipients(j.Settings.Recipients)
	if err = cmp.Or(unparsed, err); err != nil {
		return err
	}
	if len(s.recipients) == 0 && !j.Settings.Unencrypted {
		return errors.New("changes need a recipient, unless they are meant to be unencrypted")
	}
	at := store{j.Access, changelog.Of(to, s.plane), archive.Folder(to, s.plane)}
	log, err := at.open(ctx)
	if err != nil {
		return err
	}
	if s.index, err = log.Index(ctx); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	status.update(func(t *changelog.Timeline) { t.Log, t.Index = log, s.index })
	if s.spool, err = newSpool(j.Dir); err != nil {
		return fmt.Errorf("make room for segments: %w", err)
	}

	// These outlast ctx by a little, for the last segment.
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopLimit, stop) })()
	var uploads, snapshots sync.WaitGroup
	uploads.Go(func() { s.spool.drain(working, at, status) })
	anchoring, stopAnchoring := context.WithCancel(ctx)
	s.backedUp = make(chan struct{}, 1)
	k := keeper{Job: j, store: at, plane: s.plane, status: status, began: s.began, backedUp: s.backedUp}
	snapshots.Go(func() { k.run(anchoring) })

	err = s.record(working, ctx.Done())
	if ctx.Err() == nil {
		status.note(recording, err)
	}
	close(s.spool.queue)
	uploads.Wait()
	stopAnchoring()
	snapshots.Wait()
	return err
}

// store is where a plane's changes and backups go.
type store struct {
	access           func(context.Context) (objstore.Access, error)
	changes, backups location.Location
}

func (s store) open(ctx context.Context) (changelog.Log, error) {
	access, err := s.access(ctx)
	if err != nil {
		return changelog.Log{}, err
	}
	return changelog.Open(s.changes, access)
}
