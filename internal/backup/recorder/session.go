package recorder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"filippo.io/age"

	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/changelog"
	"github.com/shardplane/shardplane/internal/plane/record"
)

const (
	// describeInterval is between two reads of the record, unless a shard gives cause for one.
	describeInterval, describeTimeout = 10 * time.Second, 2 * time.Second
	// lastWords is how long a recorder that is told to stop goes on, for a mark after the plane's last write.
	lastWords = 3 * markGap
)

// session is one run of a recorder. One goroutine uses it.
type session struct {
	Job
	status     *tracker
	run        string
	recipients []age.Recipient
	spool      *spool
	began      chan changelog.Era
	backedUp   chan struct{}

	// These are as they were last read, at described.
	rec       *record.Record
	plane     archive.Plane
	described time.Time
	// vouched is a time at which no restore in place had taken the clients away. The old shards would go on answering.
	vouched time.Time

	// index ends in the last segment that was spooled. followers has one for each track of the open segment.
	index     changelog.Index
	followers []*follower
	open      openSegment
	keys      keyWatch

	deliveries  chan delivery
	marks       chan marked
	stopMarking context.CancelFunc
	running     sync.WaitGroup
	// troubled is when the session first failed to follow the record's layout, or zero.
	troubled time.Time
}

func (s *session) describe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	hcp, rec, err := s.Host.Describe(ctx)
	if err != nil {
		return fmt.Errorf("read the plane: %w", err)
	}
	if s.rec != nil && rec.Backups.Met != s.rec.Backups.Met {
		select {
		case s.backedUp <- struct{}{}:
		default:
		}
	}
	s.rec, s.plane, s.described = rec, backup.PlaneOf(hcp, rec), time.Now()
	return nil
}

// record returns nil once stopping is closed and the last segment is spooled.
func (s *session) record(ctx context.Context, stopping <-chan struct{}) error {
	s.deliveries, s.stopMarking = make(chan delivery, 8), func() {}
	defer s.running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err := s.resume(ctx)
	for {
		if cause, is := errors.AsType[gap](err); is {
			err = s.beginEra(ctx, cause)
		}
		if err != nil {
			return err
		}
		s.status.note(recording, nil)
		if err = s.follow(ctx, stopping); err == nil {
			return nil
		}
	}
}

func (s *session) follow(ctx context.Context, stopping <-chan struct{}) (err error) {
	// A tenth of the interval is left for the upload.
	due, looks := time.NewTicker(Interval(s.Settings.Continuous)*9/10), time.NewTicker(describeInterval)
	defer due.Stop()
	defer looks.Stop()
	var stop <-chan time.Time
	for err == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-stopping:
			stop = time.After(lastWords)
			stopping = nil
		case <-stop:
			if err = s.look(ctx, 0); err == nil {
				return s.seal()
			}
		case d := <-s.deliveries:
			err = s.take(ctx, d)
		case m := <-s.marks:
			if s.status.note(marking, m.failure); m.failure == nil {
				s.open.await(m.Mark, s.index.Mark.Time)
			} else if errors.Is(m.failure, errFenced) {
				err = s.look(ctx, 0)
			} else {
				err = s.look(ctx, time.Second)
			}
		case <-looks.C:
			err = s.look(ctx, describeInterval/2)
		case <-due.C:
			if err = s.look(ctx, 0); err == nil {
				err = s.seal()
			}
		}
	}
	return err
}

// look reads the record unless it has within that time, and follows it. It does not mind one that cannot be read.
func (s *session) look(ctx context.Context, within time.Duration) error {
	began := time.Now()
	if began.Sub(s.described) < within {
		return nil
	}
	err := s.describe(ctx)
	if s.rec.Restores.Layout <= s.index.Layout {
		s.vouched = began
	}
	if err != nil {
		s.described = time.Now()
		return nil //nolint:nilerr // the shards themselves tell of a move or a rebuild
	}
	if err := s.keys.follow(ctx, s); err != nil {
		return err
	}
	return s.followLayout(ctx)
}

func (s *session) take(ctx context.Context, d delivery) (err error) {
	f, track := d.from, slices.Index(s.followers, d.from)
	if track < 0 {
		return nil
	}
	if d.lost != nil {
		return gap{fmt.Errorf("shard %s: %w", f.shard.Name, d.lost)}
	}
	for _, c := range d.changes {
		c.Track = track
		if err := s.keys.before(ctx, s, c.Value); err != nil {
			return err
		}
		if s.open.body, err = s.open.body.With(c); err != nil {
			return err
		}
	}
	f.track.Through, f.track.Departed = d.through, d.departed
	if len(s.open.body) >= segmentBytes {
		return s.seal()
	}
	return nil
}
