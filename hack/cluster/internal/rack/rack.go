// Package rack is the process that holds the nodes: their power and the switch
// between them. It is the first of a PID namespace that contains the whole
// cluster, so when it ends, the kernel ends everything else.
package rack

import (
	"context"
	"fmt"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"syscall"

	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
	"github.com/shardplane/shardplane/hack/cluster/internal/sandbox"
	"github.com/shardplane/shardplane/hack/cluster/internal/shell"
)

const namespaces = syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET |
	syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC

// Start leaves a rack running, with every node off.
func Start(ctx context.Context, c layout.Cluster) error {
	ended, _, err := spawn(c, "rack", "internal", "rack")
	if err != nil {
		return err
	}
	ctx, cancel := until(ctx, ended)
	defer cancel()
	return shell.Await(ctx, "the rack", func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", c.Socket())
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// Serve is the rack's process. It takes requests on a socket, because a test on
// one node can neither see the processes of another nor start any beside them.
func Serve(ctx context.Context, c layout.Cluster) error {
	if err := sandbox.BecomeInit(); err != nil {
		return err
	}
	if err := sandbox.Claim(c.RackLock()); err != nil {
		return err
	}
	if err := sandbox.JoinCgroups(c.Cgroups, "rack"); err != nil {
		return err
	}
	if err := shell.IP(ctx, "link add switch0 up type bridge mcast_snooping 0"); err != nil {
		return err
	}
	server := rpc.NewServer()
	if err := server.RegisterName(serviceName, newService(c)); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", c.Socket())
	if err != nil {
		return err
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go server.ServeConn(conn)
	}
}

// spawn runs this program again as the first process of new namespaces.
// The channel closes when it and everything it started have ended.
func spawn(c layout.Cluster, logName string, args ...string) (<-chan struct{}, *os.Process, error) {
	output, err := os.OpenFile(c.State("logs", logName+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = output.Close() }()
	cmd := exec.Command(shell.Self, args...)
	cmd.Dir, cmd.Env = "/", c.Environ()
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: namespaces}
	if err := cmd.Start(); err != nil {
		return nil, nil, fmt.Errorf("make namespaces for the %s, which takes CAP_SYS_ADMIN: %w", logName, err)
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // Its log says why it ended.
		close(ended)
	}()
	return ended, cmd.Process, nil
}

// until cuts a wait short when the process that it depends on has ended.
func until(ctx context.Context, ended <-chan struct{}) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		select {
		case <-ended:
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
