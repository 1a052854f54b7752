// Package etcdctl runs etcd's own command line, which is built into this program, against a shard.
//
// etcdctl ends its process as it pleases, and reads its proxy from the environment, so it runs as a
// child: this same program, whose main function must begin with TakeOver.
package etcdctl

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/etcdctl/v3/ctlv3"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

const (
	// childName is the child's argument zero.
	childName = "shardplane-etcdctl"
	// lifeline is the child's descriptor of a pipe that closes when its parent ends.
	lifeline = 3
)

// connectionFlags are those of etcdctl that say whom it talks to, and as whom.
var connectionFlags = []string{"endpoints", "cacert", "cert", "key", "insecure-skip-tls-verify", "insecure-transport", "discovery-srv"}

// TakeOver runs etcdctl and never returns, if this process is Run's child.
func TakeOver() {
	if os.Args[0] != childName {
		cobra.EnablePrefixMatching = false // importing etcdctl turns it on for every command
		return
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lifeline, "lifeline"))
		os.Exit(1)
	}()
	ctlv3.MustStart()
	os.Exit(0)
}

// Shard is what etcdctl talks to.
type Shard struct {
	etcdcluster.Cluster
	// Files stand in for the TLS of a Cluster without Dial. They are on disk in any case.
	Files etcdcluster.TLSFiles
}

// endpoints returns the URLs of the named members, or of all.
func (s Shard) endpoints(names []string) (urls []string, _ error) {
	var all []string
	for _, m := range s.Members {
		if all = append(all, m.Name); len(names) == 0 || slices.Contains(names, m.Name) {
			urls = append(urls, m.ClientURL)
		}
	}
	for _, name := range names {
		if !slices.Contains(all, name) {
			return nil, fmt.Errorf("the shard has no member %q; its members are %s", name, strings.Join(all, ", "))
		}
	}
	return urls, nil
}

// CheckArgs refuses the flags that Run sets itself.
func CheckArgs(args []string) error {
	for _, arg := range args {
		if arg == "--" {
			break
		}
		given, _, _ := strings.Cut(arg, "=")
		if name, isFlag := strings.CutPrefix(given, "--"); isFlag && slices.Contains(connectionFlags, name) || given == "-d" {
			return fmt.Errorf("etcdctl's %s is set for you; leave it out, and choose members with --member before the --", given)
		}
	}
	return nil
}

// Command is one run of etcdctl, on this process's standard streams.
type Command struct {
	Shard Shard
	// Members are the endpoints. Without them, all are.
	Members []string
	Args    []string
	// Note hears why a member cannot be reached, where etcdctl would report only a timeout.
	Note func(text string)
}

// Run returns etcdctl's exit status, or an error if it has none.
func (c Command) Run(ctx context.Context) (exit int, err error) {
	endpoints, err := c.Shard.endpoints(c.Members)
	if err != nil {
		return 0, err
	}
	env := append(slices.DeleteFunc(os.Environ(), steersConnection), variable("endpoints", strings.Join(endpoints, ",")))
	if files := c.Shard.Files; c.Shard.Dial == nil {
		env = append(env, variable("cacert", files.CA), variable("cert", files.Cert), variable("key", files.Key))
	} else {
		p, err := startProxy(c.Shard.Cluster, c.Note)
		if err != nil {
			return 0, err
		}
		defer p.stop()
		// etcdctl's TLS ends at the proxy, which verifies the member.
		env = append(env, "HTTPS_PROXY="+p.url, "NO_PROXY=", "no_proxy=", variable("insecure-skip-tls-verify", "true"))
	}
	return runChild(ctx, env, c.Args)
}

func variable(flag, value string) string {
	return "ETCDCTL_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_")) + "=" + value
}

// steersConnection finds what `shardplane local env`, for one, has left in the user's shell.
func steersConnection(setting string) bool {
	return slices.ContainsFunc(connectionFlags, func(flag string) bool { return strings.HasPrefix(setting, variable(flag, "")) })
}

func runChild(ctx context.Context, env, args []string) (exit int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer func() { _, _ = theirs.Close(), ours.Close() }()
	child := exec.CommandContext(ctx, self, args...)
	child.Args[0], child.Env, child.ExtraFiles = childName, env, []*os.File{theirs}
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	// `lock` and `elect` give up what they hold.
	child.Cancel, child.WaitDelay = func() error { return child.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	err = child.Run()
	if state := child.ProcessState; state != nil && state.Exited() {
		return state.ExitCode(), nil
	}
	if cause := context.Cause(ctx); cause != nil {
		return 0, cause
	}
	return 0, fmt.Errorf("etcdctl: %w", err)
}
