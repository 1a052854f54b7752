package supervisor

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/internal/etcd/heal"
	"github.com/shardplane/shardplane/internal/local/layout"
)

// stopControllers ends them while the record holds them, and tells it once they have ended.
func (s *supervisor) stopControllers(ctx context.Context) {
	if !s.want().Record.HoldsControllers() {
		return
	}
	var ended bool
	s.update(func() {
		ended = s.desired.Record.AwaitsControllers()
		for _, u := range s.controllers {
			if u.run != nil && !u.role.wanted(s.desired) {
				ended = false
				s.end(u, "once the data has been replaced")
			}
		}
	})
	if !ended {
		return
	}
	if err := s.amend(ctx, func(p *layout.Plane) error {
		p.Record.NoteControllersStopped()
		return nil
	}); err != nil && ctx.Err() == nil {
		s.log.Warn("cannot note that the controllers have ended", "error", err)
	}
}

func (w *healRuntime) EachAPIServer(_ context.Context, visit func(*rest.Config) error) error {
	w.s.mu.Lock()
	server := w.s.programs()[0]
	runs, ready := server.run != nil, server.report().Ready
	w.s.mu.Unlock()
	switch {
	case !runs:
		return nil
	case !ready:
		return heal.ErrStale // the controllers wait for it in any case
	}
	config, err := w.want.Dir.Admin()
	if err != nil {
		return err
	}
	return visit(config)
}
