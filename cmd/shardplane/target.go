package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/guest"
	"github.com/shardplane/shardplane/internal/cli/diagnose"
	"github.com/shardplane/shardplane/internal/cli/etcdctl"
	"github.com/shardplane/shardplane/internal/cli/remote"
	"github.com/shardplane/shardplane/internal/credentials/rotate"
	"github.com/shardplane/shardplane/internal/etcd/load"
	"github.com/shardplane/shardplane/internal/local"
	"github.com/shardplane/shardplane/internal/move"
	"github.com/shardplane/shardplane/internal/plane/manifest"
	"github.com/shardplane/shardplane/internal/plane/status"
)

const targetUsage = "(NAME [-n NAMESPACE] | --dir DIR)"

// livePlane is a plane in a cluster or in a directory.
type livePlane interface {
	Status(ctx context.Context) (*status.Plane, error)
	LoadTarget(ctx context.Context) (load.Target, error)
	Plan(ctx context.Context, file *manifest.File) (move.Forecast, error)
	Kubeconfig(ctx context.Context) ([]byte, error)
	Invite(ctx context.Context, ttl time.Duration) (guest.Invitation, error)
	Defrag(ctx context.Context, shard string, step func(string)) (summary string, err error)
	Recover(ctx context.Context, shard, from string, step func(string)) (summary string, err error)
	Backup(ctx context.Context, settings v1alpha1.BackupSettings, step func(string)) (*v1alpha1.BackupOutcome, error)
	Rollouts(ctx context.Context) ([]status.Rollout, error)
	Restart(ctx context.Context, parts []status.Rollout) error
	Etcdctl(ctx context.Context, shard string) (etcdctl.Shard, error)
	Diagnose(ctx context.Context, into *diagnose.Bundle) error
	rotate.Plane
}

// target is the flags and the argument that name a plane.
type target struct {
	dir     *text
	cluster *genericclioptions.ConfigFlags
}

// targetFlags also sets how cmd checks its arguments.
func targetFlags(cmd *cobra.Command) target {
	t := target{dir: textFlag(cmd, "dir", "", "the directory `DIR` of a local plane"), cluster: clusterFlags(cmd)}
	must(cmd.MarkFlagDirname("dir"))
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *t.dir == "" {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name one plane: NAME for one in the cluster, or --dir DIR for a local one")
			}
			return nil
		}
		if changed := cmd.Flags().Changed; len(args) > 0 || changed("namespace") || changed("context") || changed("kubeconfig") {
			return errors.New("--dir names a local plane, so it takes no NAME, --namespace, --context or --kubeconfig")
		}
		return nil
	}
	return t
}

func (t target) open(args []string) (livePlane, error) {
	if *t.dir != "" {
		return local.Open(t.dir.String())
	}
	return t.inCluster(args[0])
}

// action makes a command's work from a function of the plane, whose context ends with the limit.
func (t target) action(limit *timeout, work func(ctx context.Context, plane livePlane) error) func(*cobra.Command, []string) error {
	return limit.action(func(ctx context.Context, args []string) error {
		plane, err := t.open(args)
		if err != nil {
			return err
		}
		return work(ctx, plane)
	})
}

// openInCluster is for what only a plane in a cluster can do. advice is for the owner of a local one.
func (t target) openInCluster(args []string, advice string) (*remote.Plane, error) {
	if *t.dir != "" {
		return nil, errors.New(advice)
	}
	return t.inCluster(args[0])
}

func (t target) inCluster(name string) (*remote.Plane, error) {
	config, err := restConfig(t.cluster)
	if err != nil {
		return nil, err
	}
	namespace, _, err := t.cluster.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, err
	}
	return remote.Open(config, namespace, name)
}

func clusterFlags(cmd *cobra.Command) *genericclioptions.ConfigFlags {
	flags := &genericclioptions.ConfigFlags{KubeConfig: new(string), Context: new(string), Namespace: new(string)}
	flags.AddFlags(cmd.Flags())
	cmd.Flags().Lookup("kubeconfig").Usage = "the kubeconfig `FILE` of the management cluster"
	cmd.Flags().Lookup("context").Usage = "the kubeconfig's context to use"
	cmd.Flags().Lookup("namespace").Usage = "the plane's namespace (default the context's)"
	return flags
}

func restConfig(flags *genericclioptions.ConfigFlags) (*rest.Config, error) {
	config, err := flags.ToRESTConfig()
	// With no kubeconfig, client-go falls back on an address that no cluster has used for years.
	if clientcmd.IsEmptyConfig(err) || err == nil && config.Host == "http://localhost:8080" {
		return nil, errors.New("no cluster is configured; set KUBECONFIG or --kubeconfig")
	}
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	return config, nil
}
