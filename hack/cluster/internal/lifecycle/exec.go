package lifecycle

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
	"github.com/shardplane/shardplane/hack/cluster/internal/sandbox"
)

var errNotUp = errors.New("the cluster is not up; start it with `cluster up`")

// Command returns a command that runs on the first node, in the caller's directory
// and environment. Whatever it leaves running ends with the cluster.
func Command(ctx context.Context, home layout.Home, command ...string) (*exec.Cmd, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	args := append([]string{"--pid", "--uts", "--ipc", "--wdns=" + dir, "--"}, command...)
	cmd, err := sandbox.Enter(ctx, home.NodeLock(layout.ControlNode), args...)
	if errors.Is(err, sandbox.ErrNotRunning) {
		return nil, errNotUp
	} else if err != nil {
		return nil, err
	}
	cmd.Env = append(slices.DeleteFunc(os.Environ(), namesProxy),
		"PATH="+home.Conda("")+":"+os.Getenv("PATH"),
		"KUBECONFIG="+home.Kubeconfig("admin"),
		"KUBECACHEDIR="+home.State("kubectl"),
		"E2E_KUBECONFIG="+home.Kubeconfig("admin"),
		"E2E_CLUSTER="+self,
	)
	return cmd, nil
}

// namesProxy finds variables such as HTTPS_PROXY, whose proxy no node can reach.
func namesProxy(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return strings.HasSuffix(strings.ToLower(name), "_proxy")
}

// Exec runs a Command on the caller's standard streams.
func Exec(ctx context.Context, home layout.Home, command []string) error {
	cmd, err := Command(ctx, home, command...)
	if err != nil {
		return err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return ExitStatus(max(exit.ExitCode(), 1))
	}
	return err
}

// ExitStatus is the failure of a user's command, which has spoken for itself.
type ExitStatus int

func (s ExitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// Run makes a cluster for one command, and removes it however that ends.
func Run(ctx context.Context, home layout.Home, spec layout.Spec, tarballs, command []string) (err error) {
	if err := Up(ctx, home, spec); err != nil {
		return err
	}
	defer func() {
		var logsErr error
		if err != nil {
			logsErr = keepLogs(home)
		}
		if cleanupErr := errors.Join(logsErr, Down(ctx, home)); cleanupErr != nil {
			err = errors.Join(err, cleanupErr)
		}
	}()
	if err := Load(ctx, home, tarballs...); err != nil {
		return err
	}
	return Exec(ctx, home, command)
}
