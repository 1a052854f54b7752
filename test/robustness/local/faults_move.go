package local

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/shardplane/shardplane/internal/move/fence"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/internal/router"
	"github.com/shardplane/shardplane/internal/testutil/testenv/threads"
	"github.com/shardplane/shardplane/test/robustness/traffic"
)

// Steps are the mover's, in order. The fence stands from draining on, and the commit comes before opening.
var Steps = []fence.Step{
	fence.Connecting, fence.Seeding, fence.Founding, fence.Comparing, fence.Following, fence.Fencing,
	fence.Draining, fence.Committing, fence.Opening, fence.Finished,
}

// Mishap strikes while the mover stands still before a step. The mover then goes on, if it lives.
type Mishap struct {
	Name   string
	Step   fence.Step
	strike func(context.Context, *move) error
}

// Victim picks a process of a plane whose mover has halted.
type Victim struct {
	name string
	pid  func(*move) int
}

// The victims. The Arbiter is the member of the default shard, which has the verdict.
var (
	Mover       = named(mover)
	Supervisor  = named(supervisor)
	Router      = named(router.Name)
	APIServer   = named(apiServer)
	Destination = Victim{"destination", func(m *move) int { return m.newcomer("etcd") }}
	Arbiter     = Victim{"arbiter", func(m *move) int { return m.leaderOf(Persistent) }}
	Source      = Victim{"source", func(m *move) int { return m.leaderOf(m.from.Layout.home(m.from.Layout.movesTo(*m.to.Layout)[0])) }}
)

func named(process string) Victim {
	return Victim{process, func(m *move) int { return pidIn(m.halted, process) }}
}

func (m *move) newcomer(prefix string) int {
	for _, p := range m.halted.Processes {
		if strings.HasPrefix(p.Name, prefix) && !slices.ContainsFunc(m.before.Processes, func(old status.Process) bool { return old.PID == p.PID }) {
			return p.PID
		}
	}
	return 0
}

func (m *move) leaderOf(shard string) int {
	for _, s := range m.before.Shards {
		if i := slices.IndexFunc(s.Members, func(m status.Member) bool { return m.Leader }); s.Name == shard && i >= 0 {
			return s.Members[i].PID
		}
	}
	return 0
}

// Kill sends SIGKILL. The `local up` that waits for the move starts a supervisor that has died.
func Kill(v Victim, step fence.Step) Mishap {
	return Mishap{"kill-" + v.name, step, func(ctx context.Context, m *move) error {
		pid := v.pid(m)
		if err := threads.Signal(pid, syscall.SIGKILL); err != nil {
			return err
		}
		return awaitEnd(ctx, pid)
	}}
}

// Freeze stops a process for longer than the fence's deadline, while the mover goes on unless that is the one.
func Freeze(v Victim, step fence.Step) Mishap {
	return Mishap{"freeze-" + v.name, step, func(_ context.Context, m *move) error {
		pid := v.pid(m)
		err := threads.Freeze(pid)
		if v.name != mover {
			err = errors.Join(err, m.resume())
		}
		time.Sleep(fence.Deadline + time.Second)
		if thawed := threads.Signal(pid, syscall.SIGCONT); !errors.Is(thawed, syscall.ESRCH) { // the plane may have ended it
			err = errors.Join(err, thawed)
		}
		return err
	}}
}

// Linger holds the mover for less than the fence's deadline, so that clients are sure to write meanwhile.
func Linger(step fence.Step) Mishap {
	return Mishap{"slow-mover", step, func(context.Context, *move) error {
		time.Sleep(1500 * time.Millisecond)
		return nil
	}}
}

// Outwait leaves the mover frozen under its fence, and the supervisor too, until the kinds are served again.
func Outwait(step fence.Step) Mishap {
	return Mishap{"outwait-mover", step, func(ctx context.Context, m *move) error {
		pid := Supervisor.pid(m)
		if err := threads.Freeze(pid); err != nil {
			return err
		}
		return errors.Join(m.outwait(ctx), threads.Signal(pid, syscall.SIGCONT))
	}}
}

func (m *move) outwait(ctx context.Context) error {
	target, err := m.from.Target()
	if err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(target.Config)
	if err != nil {
		return err
	}
	// A delete of what does not exist has to ask etcd, and changes nothing.
	write := func(ctx context.Context, kind traffic.Kind) error {
		if err := client.Resource(kind.Resource()).Namespace(metav1.NamespaceDefault).Delete(ctx, "absent", metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s are not served: %w", kind, err)
		}
		return nil
	}
	moving := m.from.Layout.movesTo(*m.to.Layout)
	for _, kind := range kindsWhere(func(k traffic.Kind) bool { return !contains(moving, k) }) {
		if err := write(ctx, kind); err != nil {
			return err
		}
	}
	// No request fails: it waits until the router has found the fence void.
	for _, kind := range moving {
		err = errors.Join(err, write(ctx, kind))
	}
	return err
}
