package recorder

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	// began has each era, and backedUp hears of the schedule's backups.
	began    <-chan changelog.Era
	backedUp <-chan struct{}
}

func (k keeper) run(ctx context.Context) {
	var era changelog.Era
	var again <-chan time.Time
	for backoff := retryGap; ; {
		select {
		case <-ctx.Done():
			return
		case era = <-k.began:
		case <-k.backedUp:
		case <-again:
		}
		if era.Since.IsZero() {
			continue
		}
		err := k.anchor(ctx, era)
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
func (k keeper) anchor(ctx context.Context, era changelog.Era) error {
	bases, err := k.bases(ctx)
	if err != nil {
		return err
	}
	job := backup.Job{Host: k.Host, Run: record.BackupRun{Settings: k.Settings.BackupSettings}, Step: func(string) {}}
	switch {
	case !slices.ContainsFunc(bases, func(e archive.Entry) bool { return era.Takes(e.Manifest) }):
		job.Anchor = true
		k.status.note(anchoring, errAnchoring)
	case k.Settings.Schedule == "" && time.Since(lastScheduled(bases)) > ownSchedule:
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
	_, err = k.bases(ctx)
	return err
}

// lastScheduled passes anchors over, or frequent gaps would put off retention for good. The first stands in for none.
func lastScheduled(bases []archive.Entry) time.Time {
	last := bases[0].Manifest.Time
	for _, e := range bases {
		if e.Manifest.Scheduled {
			last = e.Manifest.Time
		}
	}
	return last
}

// bases lists them for the status too.
func (k keeper) bases(ctx context.Context) ([]archive.Entry, error) {
	access, err := k.Access(ctx)
	if err != nil {
		return nil, err
	}
	backups, err := archive.List(ctx, k.store.backups, access)
	if err != nil {
		return nil, err
	}
	for _, e := range backups {
		// To take it for gone would delete the changes that follow it.
		if e.Unread != nil {
			return nil, e.Unread
		}
	}
	bases := changelog.BasesOf(k.plane, backups)
	k.status.update(func(t *changelog.Timeline) { t.Bases = bases })
	return bases, nil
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
