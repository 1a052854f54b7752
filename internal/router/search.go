package router

import (
	"context"
	"time"

	"github.com/shardplane/shardplane/internal/delay"
)

const (
	// probeInterval is for a link on which no request is slow. probeGap is the least between two probes.
	probeInterval, probeGap = 2 * time.Second, 20 * time.Millisecond
	// probeTimeout is when other members are tried. The link stays until one of them answers.
	probeTimeout = time.Second
	// dialGap is the time between two attempts at an endpoint that refuses them.
	dialGap = 250 * time.Millisecond
)

// dialTimeouts are those of the attempts that may wait at one endpoint at once. The short ones get past a
// frozen member behind a Service, and the long one is for a shard that is only slow.
var dialTimeouts = []time.Duration{20 * time.Second, 2 * time.Second, 2 * time.Second}

// keepLinked keeps one link to a member that answers, for as long as the router runs.
func (u *upstream) keepLinked(ctx context.Context) {
	for {
		found, ok := u.search(ctx, u.now.Load().link)
		if !ok {
			return
		}
		u.noteUp(found)
		u.noteDown(u.follow(found.link))
	}
}

// follow returns why the link has ceased to answer.
func (u *upstream) follow(l *link) error {
	for delay.Sleep(l.inUse, probeGap) {
		select {
		case <-l.inUse.Done():
			return errLinkEnded
		case <-u.doubts:
		case <-time.After(probeInterval):
		}
		r, err := within(l.inUse, probeTimeout, func(ctx context.Context) (reading, error) { return u.probe(ctx, l) })
		if err != nil {
			return err
		}
		u.noteUp(r)
	}
	return errLinkEnded
}

// search returns the first link that answers, which may be the former one. It has no back-off, so a
// shard that returns serves at once.
func (u *upstream) search(ctx context.Context, former *link) (_ reading, ok bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	found := make(chan reading)
	seek := func(gap, timeout time.Duration, try func(context.Context) (reading, error)) {
		for ; delay.Sleep(ctx, gap); gap = time.Duration(len(dialTimeouts)) * dialGap {
			r, err := within(ctx, timeout, try)
			if err != nil {
				continue
			}
			select {
			case found <- r:
			case <-ctx.Done():
				if r.link != former {
					r.link.close()
				}
			}
			return
		}
	}
	again := func(ctx context.Context) (reading, error) { return u.probe(ctx, former) }
	if former != nil && former.inUse.Err() == nil {
		u.router.background.Go(func() { seek(0, dialTimeouts[0], again) })
	}
	for _, endpoint := range u.shard.Load().Endpoints {
		dial := func(attempt context.Context) (reading, error) {
			r, err := u.connect(attempt, endpoint)
			if err != nil && ctx.Err() == nil {
				u.noteCause(err)
			}
			return r, err
		}
		for i, timeout := range dialTimeouts {
			u.router.background.Go(func() { seek(time.Duration(i)*dialGap, timeout, dial) })
		}
	}

	select {
	case <-ctx.Done():
		return reading{}, false
	case r := <-found:
		if former == nil || r.link == former {
			return r, true
		}
		// A member that was only busy would be made to begin its reads again.
		if r.link.member == former.member {
			if same, err := within(former.inUse, probeTimeout, again); err == nil {
				r.link.close()
				return same, true
			}
		}
		former.leave()
		return r, true
	}
}

func within[T any](ctx context.Context, timeout time.Duration, try func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return try(ctx)
}
