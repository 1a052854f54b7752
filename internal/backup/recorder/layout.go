package recorder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/backup/changelog"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/router/guard"
)

// This file decides which shards are followed, and from which revisions.

// layoutPatience is how long a move's shards may keep the recorder from crossing over, before it takes a snapshot instead.
const layoutPatience = 15 * time.Second

func (s *session) newFollower(built *record.Shard) *follower {
	in := built.Incarnation
	return &follower{
		host: s.Host, plane: s.rec.ID, shard: built.Built(), need: backup.NeedOf(*built, s.Settings.IncludeMemory), stop: func() {},
		track: changelog.Track{
			History: changelog.History{Name: built.Name, StartRevision: in.StartRevision}, Generation: built.Generation, Kinds: built.Kinds, Since: in.Since,
		},
	}
}

// probe gives a new follower's track the shard's history, and returns what that has now.
func (f *follower) probe(ctx context.Context) (state guard.State, revision int64, _ error) {
	conn, in, err := f.connect(ctx)
	if err == nil {
		f.track.StartRevision, f.track.Since = in.StartRevision, in.Since
		state, revision, err = guard.Fetch(ctx, conn, 0, callTimeout)
		err = errors.Join(err, conn.Close())
	}
	if err != nil {
		return state, 0, fmt.Errorf("shard %s: %w", f.shard.Name, err)
	}
	return state, revision, nil
}

// adopt makes these the followers of the next segment, under a layout. It starts those that are new, and stops the rest.
func (s *session) adopt(ctx context.Context, layout int, followers []*follower) {
	s.stopMarking()
	for _, f := range s.followers {
		if !slices.Contains(followers, f) {
			f.stop()
		}
	}
	var asked []*follower
	for _, f := range followers {
		if f.need == backup.Unwanted {
			continue
		}
		if f.track.Serves() {
			asked = append(asked, f)
		}
		if track := f.track; !slices.Contains(s.followers, f) {
			var following context.Context
			following, f.stop = context.WithCancel(ctx)
			s.running.Go(func() { f.run(following, track, s.deliveries) })
		}
	}
	marks := make(chan marked, marksAhead)
	marking, stop := context.WithCancel(ctx)
	s.running.Go(func() { keepMarking(marking, layout, asked, marks) })
	s.followers, s.index.Layout, s.marks, s.stopMarking, s.open.marks, s.troubled = followers, layout, marks, stop, nil, time.Time{}
}

// resume goes on where the index ends.
func (s *session) resume(ctx context.Context) error {
	if len(s.index.Eras) == 0 {
		return gap{errors.New("no changes have been stored yet")}
	}
	var followers []*follower
	for _, t := range s.index.Tracks {
		built := s.rec.Generation(t.Name, t.Generation)
		if !t.Serves() && t.Through >= t.Until {
			continue
		}
		if built == nil { // it may have been read to its end, which only the move's destinations can tell
			built = &record.Shard{Name: t.Name, Generation: t.Generation}
		}
		f := s.newFollower(built)
		if f.track, f.track.From = t, t.Through; f.need == backup.Unwanted && t.Through != 0 {
			return gap{fmt.Errorf("shard %s is no longer included", t.Name)}
		}
		followers = append(followers, f)
	}
	s.adopt(ctx, s.index.Layout, followers)
	s.tellKeeper()
	if err := s.keys.follow(ctx, s); err != nil {
		return err
	}
	return s.followLayout(ctx)
}

// beginEra follows each shard from its present revision, and has a snapshot taken for those changes to follow.
func (s *session) beginEra(ctx context.Context, cause gap) error {
	s.Log.Info("continuous backup starts from a new snapshot", "cause", cause.error)
	if len(s.followers) > 0 {
		if err := s.seal(); err != nil {
			return err
		}
	}
	if err := s.describe(ctx); err != nil {
		return err
	}
	var followers []*follower
	for i := range s.rec.Shards {
		f := s.newFollower(&s.rec.Shards[i])
		if followers = append(followers, f); f.need == backup.Unwanted {
			continue
		}
		_, revision, err := f.probe(ctx)
		if err != nil && f.need == backup.Required {
			return err
		}
		f.track.From, f.track.Through = revision, revision
	}
	s.adopt(ctx, s.rec.Layout, followers)
	s.index, s.keys = s.index.Anew(time.Now().UTC(), s.tracks()), keyWatch{}
	s.tellKeeper()
	return s.keys.follow(ctx, s)
}

// tellKeeper hands over the present era, in place of any that it has yet to take.
func (s *session) tellKeeper() {
	select {
	case <-s.began:
	default:
	}
	s.began <- s.index.Eras[len(s.index.Eras)-1]
}

// followLayout crosses over to the destinations of a move that has been committed.
func (s *session) followLayout(ctx context.Context) error {
	lost := slices.IndexFunc(s.followers, func(f *follower) bool {
		return f.track.Through < f.track.Until && s.rec.Generation(f.track.Name, f.track.Generation) == nil
	})
	switch {
	case lost >= 0:
		return gap{fmt.Errorf("shard %s was deleted before its last changes had been read", s.followers[lost].track.Name)}
	case s.rec.Layout == s.index.Layout:
		return nil
	case s.rec.Restores.Layout > s.index.Layout:
		return gap{errors.New("the plane has been restored in place")}
	}
	followers, ends, err := s.successors(ctx)
	if _, is := errors.AsType[gap](err); is {
		return err
	} else if err != nil {
		return s.persevere(err)
	}
	// A segment has one layout.
	if err := s.seal(); err != nil {
		return err
	}
	for _, f := range followers {
		f.track.Kinds = s.rec.Shard(f.track.Name).Kinds
	}
	for _, f := range s.followers {
		if end := max(f.track.Until, ends[f]); !slices.Contains(followers, f) && f.track.Through != 0 && f.track.Through < end {
			f.track.Until, followers = end, append(followers, f)
		}
	}
	s.adopt(ctx, s.rec.Layout, followers)
	return nil
}

// successors returns the followers of the record's layout, and the revision up to which each of the present ones counts.
func (s *session) successors(ctx context.Context) (followers []*follower, ends map[*follower]int64, _ error) {
	present := func(name string, generation int) *follower {
		i := slices.IndexFunc(s.followers, func(f *follower) bool { return f.track.Name == name && f.track.Generation == generation })
		if i < 0 {
			return nil
		}
		return s.followers[i]
	}
	ends = map[*follower]int64{}
	for i := range s.rec.Shards {
		f := s.newFollower(&s.rec.Shards[i])
		if was := present(f.track.Name, f.track.Generation); was != nil || f.need == backup.Unwanted {
			followers = append(followers, cmp.Or(was, f))
			continue
		}
		state, _, err := f.probe(ctx)
		if err == nil && state.Arrival == nil {
			err = fmt.Errorf("shard %s does not say where its kinds have come from", f.shard.Name)
		}
		if err != nil {
			return nil, nil, err
		}
		for _, origin := range state.Arrival.Origins {
			source := present(origin.Shard, origin.Generation)
			if source == nil || source.track.Through == 0 {
				return nil, nil, gap{fmt.Errorf("kinds have come from shard %s, whose changes were not stored", origin.Shard)}
			}
			ends[source] = max(ends[source], origin.Revision)
		}
		f.track.From, f.track.Through = state.Arrival.End, state.Arrival.End
		followers = append(followers, f)
	}
	return followers, ends, nil
}

// dropReplaced ends the tracks that a move has replaced once they have been stored to their end.
func (s *session) dropReplaced() {
	s.followers = slices.DeleteFunc(slices.Clone(s.followers), func(f *follower) bool {
		done := !f.track.Serves() && f.track.Through >= f.track.Until
		if done {
			f.stop()
		}
		return done
	})
}

// persevere makes a gap of a failure that lasts.
func (s *session) persevere(failure error) error {
	if s.troubled.IsZero() {
		s.troubled = time.Now()
	}
	if time.Since(s.troubled) > layoutPatience {
		return gap{failure}
	}
	return nil
}
