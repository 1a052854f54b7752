// Package node is what runs inside a node: its first process, its view of the
// file system and the network, and its daemons.
package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
	"github.com/shardplane/shardplane/hack/cluster/internal/sandbox"
	"github.com/shardplane/shardplane/hack/cluster/internal/shell"
)

// node is one node of a cluster, seen from inside.
type node struct {
	layout.Cluster
	id layout.Node
}

// Init is a node's first process. It only collects orphans and leaves the work to
// Boot in a child, since collecting would take exit statuses away from os/exec.
func Init(_ context.Context, c layout.Cluster, id layout.Node) error {
	if err := sandbox.BecomeInit(); err != nil {
		return err
	}
	if err := sandbox.Claim(c.NodeLock(id)); err != nil {
		return err
	}
	if err := sandbox.JoinCgroups(c.Cgroups, id.Name()); err != nil {
		return err
	}
	if err := sandbox.WeighCluster(c.Cgroups); err != nil {
		return err
	}
	boot := exec.Command(shell.Self, "internal", "boot", id.Name())
	boot.Stdout, boot.Stderr = os.Stdout, os.Stderr
	// To kubelet, the cgroups just joined are the root.
	boot.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWCGROUP}
	if err := boot.Start(); err != nil {
		return err
	}
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return fmt.Errorf("collect orphans: %w", err)
		}
		if pid == boot.Process.Pid {
			return fmt.Errorf("%s stopped with status %d", id.Name(), status.ExitStatus())
		}
	}
}

// Boot furnishes the node and keeps its daemons running.
func Boot(ctx context.Context, c layout.Cluster, id layout.Node) error {
	if err := requireInside(c, id); err != nil {
		return err
	}
	n := node{Cluster: c, id: id}
	if err := n.mount(); err != nil {
		return err
	}
	if err := sandbox.JoinSystemSlice(c.Cgroups); err != nil {
		return err
	}
	if err := n.connect(ctx); err != nil {
		return err
	}
	if err := n.configure(); err != nil {
		return err
	}
	return n.runDaemons(ctx)
}

// requireInside guards steps that would change the host if they ran anywhere but on the node.
func requireInside(c layout.Cluster, id layout.Node) error {
	if pid, err := sandbox.Holder(c.NodeLock(id)); err != nil || pid != 1 {
		return fmt.Errorf("only %s may start this command", id.Name())
	}
	return nil
}
