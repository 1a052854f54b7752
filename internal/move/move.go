// Package move takes a plane from one layout to another, a phase at a time: it checks, writes each
// phase to the record, and cleans up.
//
// A runtime runs what the record calls for: the generations that are aside, the routers and the mover.
// The verdict is in etcd (package fence), and the record only copies it.
package move

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/router"
	"github.com/shardplane/shardplane/support/shard"
)

// Host is what a step needs of its caller. It serves for one step, on a plane whose record has been acted on.
type Host interface {
	Cluster(shard.Shard) (etcdcluster.Cluster, error)
	Observe(context.Context, shard.Shard) (etcdcluster.State, error)
	// Busy says what must end before a move may begin, if anything must.
	Busy(ctx context.Context) (string, error)
	// Update changes the record, or returns record.ErrStale if its Stage is another by now.
	Update(ctx context.Context, change func(*record.Record)) error
	// Unrouted names an apiserver without a router that is not provably gone, if there is one.
	Unrouted(ctx context.Context) (string, error)
	// Routers asks that of each ready apiserver, and hurries those that have yet to hear of the move.
	Routers(ctx context.Context) ([]Router, error)
	// StopServers ends the apiservers of the layout that does not serve, and names one that is not provably gone.
	StopServers(ctx context.Context) (left string, _ error)
	// Unready says why no apiserver of a set serves, if none does.
	Unready(ctx context.Context, serverSet int) (string, error)
	// Discard deletes the mover, and the members and volumes of generations. It names what is left.
	Discard(ctx context.Context, shards []shard.Shard) (left string, _ error)
	// Store has the credentials.
	Store() credentials.Store
}

// Router is what one apiserver's has said. Silence is why it has said nothing, if so.
type Router struct {
	Server string
	router.Status
	Silence string
}

// Report is what a step found. It holds for one Subject.
type Report struct {
	Subject          Subject
	Waiting, Blocked string
	// The rest is the mover's word.
	Problem   string
	Keys, Lag int64
}

// Subject is all that a step is picked for.
type Subject struct {
	Stage          record.Stage
	SpecGeneration int64
}

// Due reports whether the plane has a move, or needs one.
func Due(p *plane.Plane) bool { return p.Record.Move != nil || !p.Record.Now().Fits(p.DesiredSpec) }

type pass struct {
	Host
	Report
	plane          *plane.Plane
	specGeneration int64
	now            time.Time
}

// Advance takes at most one step for a plane that is Due. An error is in the report too.
func Advance(ctx context.Context, p *plane.Plane, specGeneration int64, host Host) (_ Report, err error) {
	s := &pass{Host: host, Report: Report{Subject: Subject{p.Record.Stage(), specGeneration}}, plane: p, specGeneration: specGeneration, now: time.Now()}
	switch m := p.Record.Move; {
	case m == nil:
		err = s.begin(ctx)
	case m.Restore:
		err = s.restore(ctx, "")
	case m.Undecided() && m.Inherited():
		err = s.steer(ctx, Inherited)
	case m.Undecided() && p.Record.Now().Fits(p.DesiredSpec):
		err = s.steer(ctx, "the spec was set back")
	case m.Undecided():
		err = s.steer(ctx, "")
	case m.In(v1alpha1.MoveRetiring):
		err = s.retire(ctx)
	default:
		err = s.cleanUp(ctx)
	}
	if errors.Is(err, record.ErrStale) {
		return s.Report, nil
	}
	if err != nil {
		s.Waiting = err.Error()
	}
	return s.Report, err
}

// Halt is Advance for a plane whose spec is not acted on. It gets the move a verdict, and
// leaves no request waiting or lost. The rest can wait.
func Halt(ctx context.Context, rec *record.Record, why string, host Host) (err error) {
	switch m, s := rec.Move, (&pass{Host: host, plane: &plane.Plane{Record: rec}, now: time.Now()}); {
	case m.Undecided() && m.Restore:
		err = s.restore(ctx, why)
	case m.Undecided():
		err = s.steer(ctx, why)
	case m.Live() && m.In(v1alpha1.MoveGivingUp, v1alpha1.MoveFinishing):
		err = s.settle(ctx)
	case m.In(v1alpha1.MoveGivingUp) || m.In(v1alpha1.MoveFinishing) && m.Restore:
		_, err = s.dismissServers(ctx)
	}
	return err
}

func (s *pass) begin(ctx context.Context) (err error) {
	rec := s.plane.Record
	if s.now.Before(retryAt(rec.Moves, s.specGeneration)) {
		return nil
	}
	switch {
	case rec.Restore != nil || s.plane.Quiesced():
		s.Waiting = "the plane is being restored, or is quiesced"
		return nil
	case s.plane.Upgrading():
		s.Waiting = "the plane is being upgraded" // the new layout may have a kind that only the new version serves
		return nil
	}
	if s.Waiting, err = s.Busy(ctx); err != nil || s.Waiting != "" {
		return err
	}
	proposal, err := Check(ctx, s.plane, s.Cluster, s.now)
	if s.Waiting, s.Blocked = proposal.Waiting, proposal.Blocked; err != nil || s.Waiting != "" || s.Blocked != "" {
		return err
	}
	if !s.plane.Routed {
		return s.Update(ctx, func(rec *record.Record) { rec.Moves.Router = true })
	}
	if s.Waiting, err = s.unrouted(ctx); err != nil || s.Waiting != "" {
		return err
	}
	return s.Update(ctx, func(rec *record.Record) {
		rec.BeginMove(s.plane.DesiredSpec, s.now)
		m := rec.Move
		m.Keys, m.Work, m.SpecGeneration, m.Arbiter = proposal.Keys(), proposal.work(), s.specGeneration, proposal.arbiter
		for i, destination := range m.Standby {
			m.Standby[i].Incarnation = destination.Incarnation.Above(proposal.revision)
		}
	})
}

// unrouted is asked again before the fence, which an apiserver that dials etcd itself would pass.
func (s *pass) unrouted(ctx context.Context) (awaited string, _ error) {
	server, err := s.Unrouted(ctx)
	if server != "" {
		awaited = server + " has no router, and has yet to end"
	}
	return awaited, err
}

// with runs use on a connection to one cluster of either layout.
func (s *pass) with(ctx context.Context, p record.Place, use func(*grpc.ClientConn) error) error {
	built := s.plane.Record.Generation(p.Name, p.Generation)
	cluster, err := s.Cluster(built.Built())
	var conn *grpc.ClientConn
	if err == nil {
		conn, err = cluster.Reach(ctx, new(s.plane.Record.Identity(built)))
	}
	if err == nil {
		err = errors.Join(use(conn), conn.Close())
	}
	if err != nil {
		return fmt.Errorf("shard %s: %w", p.Name, err)
	}
	return nil
}

func (s *pass) withDestination(ctx context.Context, p record.Place, use func(fence.Destination) error) error {
	return s.with(ctx, p, func(conn *grpc.ClientConn) error {
		return use(fence.Destination{Conn: conn, Layout: s.plane.Record.Moves.Layout, Name: p.Name})
	})
}

func (s *pass) withBallot(ctx context.Context, use func(fence.Ballot, fence.State) error) error {
	before, after := s.plane.Record.Layouts()
	return s.with(ctx, before.Places[0], func(conn *grpc.ClientConn) error {
		ballot := fence.Ballot{Conn: conn, Layout: after.Number, Arbiter: s.plane.Record.Move.Arbiter}
		state, err := ballot.Read(ctx)
		if err != nil {
			return err
		}
		p := state.Progress
		s.Problem, s.Keys, s.Lag = p.Problem, p.Keys, p.Lag
		return use(ballot, state)
	})
}
