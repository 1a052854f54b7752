package rack

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
	"github.com/shardplane/shardplane/hack/cluster/internal/netpol"
	"github.com/shardplane/shardplane/hack/cluster/internal/sandbox"
	"github.com/shardplane/shardplane/hack/cluster/internal/shell"
)

// machine is a node as seen from outside.
type machine struct {
	cluster  layout.Cluster
	node     layout.Node
	init     *os.Process
	ended    <-chan struct{}
	imported []string
}

func (m *machine) running() bool {
	select {
	case <-m.ended:
		return false
	default:
		return m.init != nil
	}
}

func (m *machine) powerOn(ctx context.Context, images []string) error {
	if !m.running() {
		if err := m.boot(ctx); err != nil {
			return err
		}
	}
	ctx, cancel := until(ctx, m.ended)
	defer cancel()
	if err := m.await(ctx, "containerd", "ctr", "--address", layout.RuntimeSocket, "--connect-timeout=1s", "version"); err != nil {
		return err
	}
	if err := m.catchUp(ctx, images); err != nil || m.node.IsWorker() {
		return err
	}
	if err := m.await(ctx, "kube-proxy", "busybox", "wget", "-qO-", "http://127.0.0.1:10256/healthz"); err != nil {
		return err
	}
	return m.await(ctx, "NetworkPolicy enforcement", m.cluster.Firewall(), "--list-rules", netpol.Chain)
}

func (m *machine) boot(ctx context.Context) error {
	// A node that ended by itself has left its cable and its cgroups behind.
	err := m.powerOff(ctx)
	if err != nil {
		return err
	}
	name := m.node.Name()
	if m.ended, m.init, err = spawn(m.cluster, name, "internal", "init", name); err != nil {
		return err
	}
	return shell.IP(ctx,
		fmt.Sprintf("link add %s type veth peer name eth0 address %s netns %d", name, m.node.MAC(), m.init.Pid),
		fmt.Sprintf("link set %s master switch0 up", name),
	)
}

func (m *machine) powerOff(ctx context.Context) error {
	// The cable goes first, or peers would be told that each connection has closed.
	if err := shell.Await(ctx, "the link to go", m.unplug); err != nil {
		return err
	}
	if m.init != nil {
		if err := m.init.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
			return err
		}
		<-m.ended
	}
	return shell.Await(ctx, "the cgroups to empty", func(context.Context) error {
		return sandbox.RemoveCgroups(m.cluster.Cgroups, m.node.Name())
	})
}

func (m *machine) unplug(ctx context.Context) error {
	links, err := net.Interfaces()
	if err != nil || !slices.ContainsFunc(links, func(l net.Interface) bool { return l.Name == m.node.Name() }) {
		return err
	}
	return shell.IP(ctx, "link delete "+m.node.Name())
}

// catchUp imports in order, so that a tag ends on the image that was loaded last.
func (m *machine) catchUp(ctx context.Context, images []string) error {
	for _, image := range images {
		if slices.Contains(m.imported, image) {
			continue
		}
		if err := m.run(ctx, "ctr", "--address", layout.RuntimeSocket, "--namespace=k8s.io", "images", "import", image); err != nil {
			return err
		}
		m.imported = append(m.imported, image)
	}
	return nil
}

func (m *machine) await(ctx context.Context, what string, args ...string) error {
	return shell.Await(ctx, what, func(ctx context.Context) error { return m.run(ctx, args...) })
}

func (m *machine) run(ctx context.Context, args ...string) error {
	cmd, err := sandbox.Enter(ctx, m.cluster.NodeLock(m.node), args...)
	if err != nil {
		return err
	}
	return shell.Run(cmd)
}
