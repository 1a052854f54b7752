package recorder

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/changelog"
	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/plane/record"
)

const (
	// ownSchedule is the time between snapshots of a plane that has no schedule, which bounds a replay.
	ownSchedule = 24 * time.Hour
	// keepInterval is between two looks at the store, unless a snapshot or a gap comes first.
	keepInterval = time.Hour
)

var errAnchoring = errors.New("a snapshot is being taken, for the changes to follow")

// keeper sees to it that the changes have a snapshot to follow, and deletes those that have none any more.
type keeper struct {
	Job
	store  store
	plane  archive.Plane
	status *tracker
	// began has the start of each era, and backedUp hears of the schedule's backups.
	began    <-chan time.Time
	backedUp <-chan struct{}
}

func (k keeper) run(ctx context.Context) {
	var since time.Time
	var again <-chan time.Time
	for backoff := retryGap; ; {
		select {
		case <-ctx.Done():
			return
		case since = <-k.began:
		case <-k.backedUp:
		case <-again:
		}
		if since.IsZero() {
			continue
		}
		err := k.anchor(ctx, since)
		if ctx.Err() != nil {
			return
		}
		if k.status.note(anchoring, err); err != nil {
			again, backoff = time.After(backoff), min(2*backoff, 5*time.Minute)
			continue
		}
		k.status.note(pruning, k.prune(ctx))
		again, backoff = time.After(failpoint.Period(keepInterval)), retryGap
	}
}

// anchor takes a snapshot if the era has none, or if one is due and no schedule takes it.
func (k keeper) anchor(ctx context.Context, since time.Time) error {
	newest, err := k.newestBase(ctx)
	if err != nil {
		return err
	}
	job := backup.Job{Host: k.Host, Run: record.BackupRun{Settings: k.Settings.BackupSettings}, Step: func(string) {}}
	switch {
	case newest.Before(since):
		job.Anchor = true
		k.status.note(anchoring, errAnchoring)
	case k.Settings.Schedule == "" && time.Since(newest) > ownSchedule:
		job.Run.Keep = backup.Keep(k.Settings)
	default:
		return nil
	}
	if job.Access, err = k.Access(ctx); err != nil {
		return err
	}
	outcome, err := job.Take(ctx)
	if err != nil {
		return fmt.Errorf("take a snapshot: %w", err)
	}
	k.Log.Info("took a snapshot", "url", outcome.URL, "problem", outcome.Message)
	_, err = k.newestBase(ctx)
	return err
}

// newestBase lists the backups for the status too.
func (k keeper) newestBase(ctx context.Context) (newest time.Time, _ error) {
	access, err := k.Access(ctx)
	if err != nil {
		return newest, err
	}
	backups, err := archive.List(ctx, k.store.backups, access)
	if err != nil {
		return newest, err
	}
	for _, e := range backups {
		// To take it for gone would delete the changes that follow it.
		if e.Unread != nil {
			return newest, e.Unread
		}
	}
	bases := changelog.BasesOf(k.plane, backups)
	k.status.update(func(t *changelog.Timeline) { t.Bases = bases })
	if len(bases) > 0 {
		newest = bases[len(bases)-1].Manifest.Time
	}
	return newest, nil
}

func (k keeper) prune(ctx context.Context) error {
	log, err := k.store.open(ctx)
	if err == nil {
		err = log.Prune(ctx, k.status.horizon())
	}
	if err != nil {
		return fmt.Errorf("older changes were not removed: %w", err)
	}
	return nil
}
