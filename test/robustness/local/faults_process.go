package local

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"syscall"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
	"github.com/shardplane/shardplane/test/robustness"
)

// restarted is evidence that another process has taken the place of pid.
func (p Plane) restarted(process string, pid int) robustness.Evidence {
	return func(ctx context.Context) error {
		now, err := p.PID(ctx, process)
		if now == pid {
			return fmt.Errorf("%s is still process %d", process, pid)
		}
		return err
	}
}

func (p Plane) killMember(ctx context.Context, s Shard, ordinal int) (robustness.Evidence, error) {
	m := s.Members[ordinal]
	return p.restarted(m.Name, m.PID), Crash(ctx, nil, m)
}

func (p Plane) killLeader(ctx context.Context, s Shard, _ int) (robustness.Evidence, error) {
	return p.killMember(ctx, s, s.Leader())
}

func (p Plane) freezeMember(ctx context.Context, s Shard, ordinal int) (robustness.Evidence, error) {
	s.mayStall()
	m := s.Members[ordinal]
	err := freeze(m)
	if err == nil {
		err = p.awaitDegraded(ctx, naming(m))
	}
	return s.serves, errors.Join(err, threads.Signal(m.PID, syscall.SIGCONT))
}

func naming(m status.Member) *regexp.Regexp {
	return regexp.MustCompile(`\b` + regexp.QuoteMeta(m.Name) + `\b`)
}

// awaitDegraded waits until "REASON: MESSAGE" of that condition matches every pattern.
func (p Plane) awaitDegraded(ctx context.Context, patterns ...*regexp.Regexp) error {
	return robustness.Await(ctx, func(ctx context.Context) error {
		s, err := p.status(ctx)
		if err != nil {
			return err
		}
		c := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionDegraded)
		for _, pattern := range patterns {
			if c == nil || c.Status != metav1.ConditionTrue || !pattern.MatchString(c.Reason+": "+c.Message) {
				return fmt.Errorf("the plane is not Degraded with %s:\n%s", pattern, describe(s))
			}
		}
		return nil
	})
}

func (p Plane) killAPIServer(ctx context.Context, _ Shard, _ int) (robustness.Evidence, error) {
	pid, err := p.PID(ctx, apiServer)
	if err != nil {
		return nil, err
	}
	return p.restarted(apiServer, pid), threads.Signal(pid, syscall.SIGKILL)
}

func (p Plane) killSupervisor(ctx context.Context, _ Shard, _ int) (robustness.Evidence, error) {
	return p.killAllAfter(ctx, func() error { return nil })
}

// killSupervisorHealing strikes as soon as a wiped member's former self has left the cluster.
func (p Plane) killSupervisorHealing(ctx context.Context, s Shard, ordinal int) (robustness.Evidence, error) {
	witness := s.Cluster
	witness.Members = []etcdcluster.Member{s.Cluster.Members[(ordinal+1)%len(s.Members)]}
	_, err := p.killAllAfter(ctx, func() error {
		if err := Wipe(ctx, s.Members[ordinal]); err != nil {
			return err
		}
		return robustness.Await(ctx, func(ctx context.Context) error {
			seen := witness.Observe(ctx)[0]
			if !seen.Healthy || slices.ContainsFunc(seen.Listed, func(seat etcdcluster.Seat) bool { return seat.ID == s.State[ordinal].ID }) {
				return fmt.Errorf("the former %s has not been removed", s.Members[ordinal].Name)
			}
			return nil
		})
	})
	return s.Replaced(ordinal), err
}

// killAllAfter kills the supervisor once prelude returns, and starts the plane again as init would.
func (p Plane) killAllAfter(ctx context.Context, prelude func() error) (robustness.Evidence, error) {
	before, err := p.status(ctx)
	i := slices.IndexFunc(before.Processes, func(p status.Process) bool { return p.Name == supervisor })
	if i < 0 {
		return nil, errors.Join(errors.New("the supervisor does not run"), err)
	}
	if err := prelude(); err != nil {
		return nil, err
	}
	if err := threads.Signal(before.Processes[i].PID, syscall.SIGKILL); err != nil {
		return nil, err
	}
	if err := robustness.Await(ctx, func(ctx context.Context) error {
		s, err := p.status(ctx)
		if len(s.Processes) > 0 {
			return fmt.Errorf("%s outlives the supervisor", s.Processes[0].Name)
		}
		return err
	}); err != nil {
		return nil, err
	}
	return p.restarted(supervisor, before.Processes[i].PID), p.Up(ctx)
}
