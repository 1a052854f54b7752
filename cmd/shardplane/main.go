// Command shardplane checks, renders, runs and inspects sharded Kubernetes control planes.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardplane/shardplane/internal/cli/etcdctl"
	"github.com/shardplane/shardplane/internal/version"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	etcdctl.TakeOver()
	log.SetLogger(logr.Discard()) // or controller-runtime prints a stack trace after 30 s
	os.Exit(run())
}

func run() int {
	root := newRoot(filepath.Base(os.Args[0]))
	cmd, err := root.ExecuteContextC(interruptible())
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	fmt.Fprintln(os.Stderr, "error:", err)
	if errors.As(err, new(failure)) {
		return exitFailure
	}
	fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	return exitUsage
}

func newRoot(program string) *cobra.Command {
	root := group(&cobra.Command{
		Use:           "shardplane",
		Short:         "Run Kubernetes control planes whose etcd is sharded by kind",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}, newValidate(), newConvert(), newRender(), newLocal(), newInstall(), newStatus(), newKubeconfig(), newJoinCommand(), newDefrag(), newRecover(), newRotate(), newRollout(), newExport(),
		newBackup(), newRestore(), newTop(), newAdvise(), newPlan(), newList(), newEtcdctl(), newDiagnose(), newImages(),
		newVersion(), newSupervisor(), newMember(), newMover(), newRecorder(), newFront(), newRouter())
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		group(completion)
	}
	if strings.HasPrefix(program, "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl shardplane"}
	}
	expandExamples(root, root.DisplayName())
	return root
}

// group makes cmd a parent of other commands, which is wrong usage on its own.
func group(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(children...)
	cmd.Args, cmd.SuggestionsMinimumDistance = cobra.ArbitraryArgs, 2
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			cmd.PrintErrln(cmd.UsageString())
			return errors.New("name a command")
		}
		if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
			return fmt.Errorf("unknown command %q; did you mean %s?", args[0], strings.Join(similar, " or "))
		}
		return fmt.Errorf("unknown command %q", args[0])
	}
	return cmd
}

// expandExamples puts the name by which the user calls this program into the examples.
func expandExamples(cmd *cobra.Command, name string) {
	cmd.Example = strings.ReplaceAll(cmd.Example, "shardplane ", name+" ")
	for _, child := range cmd.Commands() {
		expandExamples(child, name)
	}
}

// failure is an error of a command that was called correctly. Every other error is wrong usage.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// exitStatus ends this program as another has ended, which has said why.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// action makes a command's work from a function. Its errors are failures, so flags and arguments
// must be checked before it.
func action(work func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := work(cmd, args); err != nil {
			return failure{err}
		}
		return nil
	}
}

// interruptible returns a context that the first signal ends. The second ends the program.
func interruptible() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		signal.Stop(signals)
		cancel(errors.New("interrupted"))
	}()
	return ctx
}
