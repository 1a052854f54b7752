package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shardplane/shardplane/internal/cli/remote"
	"github.com/shardplane/shardplane/internal/cli/request"
	"github.com/shardplane/shardplane/internal/local"
)

const targetUsage = "(NAME [-n NAMESPACE] | --dir DIR)"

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

func (t target) open(args []string) (plane request.Plane, err error) {
	if *t.dir != "" {
		plane.Target, err = local.Open(t.dir.String())
	} else {
		plane.Target, err = t.inCluster(args[0])
	}
	return plane, err
}

// action makes a command's work from a function of the plane, whose context ends with the limit.
func (t target) action(limit *timeout, work func(ctx context.Context, plane request.Plane) error) func(*cobra.Command, []string) error {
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
