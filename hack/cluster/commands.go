package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/hack/cluster/internal/install"
	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
	"github.com/shardplane/shardplane/hack/cluster/internal/lifecycle"
	"github.com/shardplane/shardplane/hack/cluster/internal/node"
	"github.com/shardplane/shardplane/hack/cluster/internal/rack"
)

type action func(ctx context.Context, home layout.Home, args []string) error

func newCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "cluster",
		Short:             "Run a sealed Kubernetes cluster for end-to-end tests",
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(
		installCommand(),
		upCommand(),
		runCommand(),
		command("down", "Remove the cluster, also after a crash", cobra.NoArgs,
			func(ctx context.Context, home layout.Home, _ []string) error { return lifecycle.Down(ctx, home) }),
		command("exec COMMAND...", "Run a command on node1, with KUBECONFIG set", cobra.MinimumNArgs(1), lifecycle.Exec),
		command("load TARBALL...", "Put images on every node", cobra.MinimumNArgs(1),
			func(ctx context.Context, home layout.Home, args []string) error {
				return lifecycle.Load(ctx, home, args...)
			}),
		command("power-off NODE", "Cut a node's power; its disk stays", cobra.ExactArgs(1), fromRack(rack.PowerOff)),
		command("power-on NODE", "Start a node again", cobra.ExactArgs(1), fromRack(rack.PowerOn)),
		command("disconnect NODE", "Cut a node off from the others; its pods run on", cobra.ExactArgs(1), fromRack(rack.Disconnect)),
		command("connect NODE", "End that", cobra.ExactArgs(1), fromRack(rack.Connect)),
		workerCommand(),
		internalCommand(),
	)
	return root
}

func command(use, short string, accepts cobra.PositionalArgs, act action) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: accepts, RunE: func(cmd *cobra.Command, args []string) error {
		if os.Geteuid() != 0 {
			return errors.New("this needs root, to make namespaces and cgroups; without it, set E2E_KUBECONFIG to another cluster")
		}
		home, err := layout.FindHome()
		if err != nil {
			return err
		}
		return act(cmd.Context(), home, args)
	}}
	cmd.Flags().SetInterspersed(false) // Later flags belong to the user's command.
	return cmd
}

func addSpecFlags(cmd *cobra.Command, spec *layout.Spec) {
	cmd.Flags().IntVar(&spec.Size, "nodes", 3, "number of nodes")
	cmd.Flags().StringVar(&spec.Domain, "domain", "e2e.test", "the cluster's DNS domain")
	cmd.Flags().BoolVar(&spec.IPv6, "ipv6", false, "give nodes, pods and Services only IPv6 addresses")
	addWorkerFlag(cmd, &spec.WithWorker)
	cmd.PreRunE = func(*cobra.Command, []string) error { return spec.Validate() }
}

func addWorkerFlag(cmd *cobra.Command, value *bool) {
	cmd.Flags().BoolVar(value, "worker", false, "add two machines that can join hosted planes, their add-ons, and Kubernetes "+layout.FormerKubernetesVersion)
}

func installCommand() *cobra.Command {
	var withWorker bool
	cmd := command("install", "Get the cluster's programs, as up does", cobra.NoArgs,
		func(ctx context.Context, home layout.Home, _ []string) error {
			return install.Programs(ctx, home, withWorker)
		})
	addWorkerFlag(cmd, &withWorker)
	return cmd
}

func upCommand() *cobra.Command {
	var spec layout.Spec
	cmd := command("up", "Make a new cluster and leave it running", cobra.NoArgs,
		func(ctx context.Context, home layout.Home, _ []string) error { return lifecycle.Up(ctx, home, spec) })
	addSpecFlags(cmd, &spec)
	return cmd
}

func runCommand() *cobra.Command {
	var spec layout.Spec
	var tarballs []string
	cmd := command("run [flags] COMMAND...", "Do up, load, exec and, whatever happens, down", cobra.MinimumNArgs(1),
		func(ctx context.Context, home layout.Home, args []string) error {
			return lifecycle.Run(ctx, home, spec, tarballs, args)
		})
	addSpecFlags(cmd, &spec)
	cmd.Flags().StringArrayVar(&tarballs, "load", nil, "an image `TARBALL` to load first")
	return cmd
}

func workerCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "worker", Short: "Use the machines that join hosted planes"}
	cmd.AddCommand(
		command("new WORKER VERSION", "Start one on an empty disk, with that version of kubeadm and kubelet", cobra.ExactArgs(2),
			onWorker(func(ctx context.Context, home layout.Home, worker layout.Node, args []string) error {
				return rack.NewWorker(ctx, home, worker, args[0])
			})),
		command("run WORKER COMMAND...", "Run a command on one, and print the output at the end", cobra.MinimumNArgs(2),
			onWorker(func(ctx context.Context, home layout.Home, worker layout.Node, args []string) error {
				output, err := rack.RunOnWorker(ctx, home, worker, args)
				_, printErr := os.Stdout.Write(output)
				return errors.Join(err, printErr)
			})),
		command("pack DIR", "Pack the images of the conformance tests into DIR/images, from the programs in DIR", cobra.ExactArgs(1),
			func(ctx context.Context, home layout.Home, args []string) error {
				return install.PackConformanceImages(ctx, home, args[0])
			}),
	)
	return cmd
}

func onWorker(act func(context.Context, layout.Home, layout.Node, []string) error) action {
	return func(ctx context.Context, home layout.Home, args []string) error {
		n, err := layout.ParseNode(args[0])
		if err != nil || !n.IsWorker() {
			return fmt.Errorf("%q is not a worker's name; use worker1 or worker2", args[0])
		}
		return act(ctx, home, n, args[1:])
	}
}

func fromRack(turn func(context.Context, layout.Home, ...layout.Node) error) action {
	return func(ctx context.Context, home layout.Home, args []string) error {
		n, err := layout.ParseNode(args[0])
		if err != nil {
			return err
		}
		return turn(ctx, home, n)
	}
}

// internalCommand holds the processes that the cluster starts from this program.
func internalCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "internal", Hidden: true}
	cmd.AddCommand(
		command("rack", "Hold the nodes", cobra.NoArgs, func(ctx context.Context, home layout.Home, _ []string) error {
			c, err := layout.Load(home)
			if err != nil {
				return err
			}
			return rack.Serve(ctx, c)
		}),
		command("init NODE", "Be a node's first process", cobra.ExactArgs(1), onNode(node.Init)),
		command("boot NODE", "Run a node's daemons", cobra.ExactArgs(1), onNode(node.Boot)),
		command("netpol NODE", "Enforce NetworkPolicy", cobra.ExactArgs(1), onNode(node.EnforcePolicies)),
	)
	return cmd
}

func onNode(serve func(context.Context, layout.Cluster, layout.Node) error) action {
	return func(ctx context.Context, home layout.Home, args []string) error {
		n, err := layout.ParseNode(args[0])
		if err != nil {
			return err
		}
		c, err := layout.Load(home)
		if err != nil {
			return err
		}
		return serve(ctx, c, n)
	}
}
