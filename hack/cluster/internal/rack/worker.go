package rack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
	"github.com/shardplane/shardplane/hack/cluster/internal/sandbox"
)

// runLimit ends a command whose caller has gone.
const runLimit = 5 * time.Minute

// Outcome is how a command ended. An error of the call would drop its output.
type Outcome struct {
	Output  []byte
	Failure string
}

// Setup is the request for a new worker.
type Setup struct {
	Worker  layout.Node
	Version string
}

// Command is the request to run one on a worker.
type Command struct {
	Worker layout.Node
	Args   []string
}

func (s *service) NewWorker(setup Setup, _ *Done) error {
	version := setup.Version
	if !slices.Contains(layout.KubernetesVersions, version) {
		return fmt.Errorf("there is no Kubernetes %s; use %s", version, strings.Join(layout.KubernetesVersions, " or "))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.each([]layout.Node{setup.Worker}, func(ctx context.Context, m *machine) error {
		if err := m.powerOff(ctx); err != nil {
			return err
		}
		m.imported = nil
		disk := m.cluster.Disk(m.node)
		if err := errors.Join(os.RemoveAll(disk), os.MkdirAll(disk, 0o755)); err != nil {
			return err
		}
		if err := os.Symlink(m.cluster.Kubernetes(version, ""), m.cluster.WorkerPrograms(m.node)); err != nil {
			return err
		}
		return m.powerOn(ctx, s.images)
	})
}

// RunOnWorker takes no lock, so that other requests need not wait for the command.
func (s *service) RunOnWorker(command Command, outcome *Outcome) error {
	ctx, cancel := context.WithTimeout(context.Background(), runLimit)
	defer cancel()
	cmd, err := sandbox.Enter(ctx, s.home.NodeLock(command.Worker), append([]string{"--pid", "--uts", "--ipc", "--"}, command.Args...)...)
	if errors.Is(err, sandbox.ErrNotRunning) {
		return errors.New("the worker is off; start it with `cluster worker new`")
	} else if err != nil {
		return err
	}
	// Like any other machine, it has no credentials for the cluster.
	cmd.Env, cmd.WaitDelay = []string{"PATH=" + s.home.WorkerPrograms(command.Worker) + ":" + os.Getenv("PATH")}, time.Second
	if outcome.Output, err = cmd.CombinedOutput(); err != nil {
		outcome.Failure = err.Error()
	}
	return nil
}

// NewWorker starts a worker on an empty disk, with every image and with kubeadm and kubelet of a version.
func NewWorker(ctx context.Context, home layout.Home, worker layout.Node, version string) error {
	return call(ctx, home, "NewWorker", Setup{worker, strings.TrimPrefix(version, "v")})
}

// RunOnWorker returns all that a command printed, also if it failed.
func RunOnWorker(ctx context.Context, home layout.Home, worker layout.Node, args []string) ([]byte, error) {
	var outcome Outcome
	if err := ask(ctx, home, "RunOnWorker", Command{worker, args}, &outcome); err != nil {
		return nil, err
	}
	if outcome.Failure != "" {
		return outcome.Output, errors.New(outcome.Failure)
	}
	return outcome.Output, nil
}
