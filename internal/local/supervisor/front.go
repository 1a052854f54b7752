package supervisor

import (
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/proc"
)

// frontPoll is short because it is part of the time in which no apiserver is reached. It lasts only until the first switch.
const frontPoll = 5 * time.Millisecond

// frontRole runs the front, which does for apiservers what a Service's selector does. It is a
// process of its own so that the API does not depend on the supervisor's being awake.
type frontRole struct{ s *supervisor }

func (r frontRole) wanted(want *desired) bool {
	return want.Fronted() || r.s.next != nil || want.Record.Move.SwitchesServers()
}

func (frontRole) prepare(_ context.Context, want *desired) (*exec.Cmd, error) {
	return proc.Self(FrontCommand, string(want.Dir))
}

func (frontRole) settle(context.Context, *desired) error { return nil }

// RunFront waits for a route, and then passes each connection to the apiserver that the route has at the time.
func RunFront(ctx context.Context, dir layout.Dir) error {
	for dir.Route().Layout == 0 {
		if !delay.Sleep(ctx, frontPoll) {
			return nil
		}
	}
	listener, err := (&net.ListenConfig{Control: reusePort}).Listen(ctx, "tcp", dir.Route().From)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	err = os.WriteFile(dir.FrontReadyFile(), nil, 0o600)
	for err == nil {
		var client net.Conn
		if client, err = listener.Accept(); err == nil {
			go relay(client, dir.Route().To)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// relay ends both connections when either side has ended its own. Each side then sees for itself why.
func relay(client net.Conn, address string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}
