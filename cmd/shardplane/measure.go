package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/cli/progress"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/load"
)

const gaugeUsage = "(NAME [-n NAMESPACE] | --dir DIR | --endpoints URL[,URL])"

// gauge is the flags and the argument of a command that measures a plane or any etcd.
type gauge struct {
	plane                 target
	endpoints             []string
	ca, cert, key, prefix *text
	window, limit         *timeout

	meter   load.Meter
	foreign *load.Target
}

// gaugeFlags also sets how cmd checks its arguments.
func gaugeFlags(cmd *cobra.Command, window time.Duration) *gauge {
	g := &gauge{
		plane:  targetFlags(cmd),
		ca:     textFlag(cmd, "cacert", "", "the `FILE` of the authority that signed etcd's certificate (default the system's)"),
		cert:   textFlag(cmd, "cert", "", "the `FILE` of a client certificate for etcd"),
		key:    textFlag(cmd, "key", "", "the `FILE` of that certificate's key"),
		prefix: textFlag(cmd, "prefix", "", "kube-apiserver's key `PREFIX` in that etcd (default the one that is found)"),
		window: new(timeout(window)),
		limit:  timeoutFlag(cmd, 5*time.Minute),
		meter:  load.Meter{Parallel: 4},
	}
	namesFlag(cmd, &g.endpoints, "endpoints", "the `URLs` of any etcd that stores Kubernetes, in place of a plane")
	cmd.Flags().Var(g.window, "window", "for how long to count writes")
	cmd.Flags().Lookup("timeout").Usage = "how long a sample may take beyond its window"
	checkPlane := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		changed := cmd.Flags().Changed
		switch etcdFlags := []string{"cacert", "cert", "key", "prefix"}; {
		case time.Duration(*g.window) < time.Second:
			return fmt.Errorf("--window: %s is too short to give a rate; use 1s or more", g.window)
		case len(g.endpoints) > 0 && (len(args) > 0 || slices.ContainsFunc([]string{"dir", "namespace", "context", "kubeconfig"}, changed)):
			return errors.New("--endpoints names an etcd, so it takes no NAME, --dir, --namespace, --context or --kubeconfig")
		case len(g.endpoints) > 0:
			return g.checkEndpoints()
		case slices.ContainsFunc(etcdFlags, changed):
			return fmt.Errorf("--%s goes with --endpoints; a plane has its own certificates and prefix", etcdFlags[slices.IndexFunc(etcdFlags, changed)])
		case len(args) == 0 && !changed("dir"):
			return errors.New("name what to measure: NAME for a plane in the cluster, --dir DIR for a local one, or --endpoints URL for any etcd")
		}
		return checkPlane(cmd, args)
	}
	return g
}

func (g *gauge) checkEndpoints() error {
	var scheme string
	for i, endpoint := range g.endpoints {
		u, err := url.Parse(endpoint)
		switch {
		case err == nil && u.User != nil:
			return errors.New("--endpoints: a URL cannot hold a user; give that user's certificate with --cert and --key")
		case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.Port() == "" || strings.Trim(u.RequestURI(), "/") != "":
			return fmt.Errorf("--endpoints: %q is not an etcd's address; write https://HOST:PORT or http://HOST:PORT", endpoint)
		case i > 0 && u.Scheme != scheme:
			return errors.New("--endpoints mixes http and https; use one of them")
		}
		scheme, g.endpoints[i] = u.Scheme, u.Scheme+"://"+u.Host
	}
	switch {
	case (*g.cert == "") != (*g.key == ""):
		return errors.New("--cert and --key go together; give both")
	case scheme == "http" && *g.ca+*g.cert != "":
		return errors.New("--endpoints is http, which uses no --cacert, --cert or --key; write https://, or leave them out")
	}
	return nil
}

// find opens a plane anew each time, because its shards and keys may change while `top` runs.
func (g *gauge) find(ctx context.Context, args []string) (load.Target, error) {
	if len(g.endpoints) == 0 {
		plane, err := g.plane.open(args)
		if err != nil {
			return load.Target{}, err
		}
		return plane.LoadTarget(ctx)
	}
	if g.foreign == nil {
		files := etcdcluster.TLSFiles{CA: g.ca.String(), Cert: g.cert.String(), Key: g.key.String()}
		found, err := load.Foreign{Endpoints: g.endpoints, Files: files, Prefix: g.prefix.String()}.Target(ctx)
		if err != nil {
			return load.Target{}, err
		}
		g.foreign = &found
	}
	return *g.foreign, nil
}

// sample measures once. found hears of the target before the window begins, and may refuse it.
func (g *gauge) sample(ctx context.Context, args []string, found func(load.Target) error) (*load.Sample, error) {
	g.meter.Window = time.Duration(*g.window)
	bounded, cancel := context.WithTimeoutCause(ctx, g.meter.Window+time.Duration(*g.limit), fmt.Errorf("the --timeout of %s passed", g.limit))
	defer cancel()
	target, err := g.find(bounded, args)
	if err == nil {
		err = found(target)
	}
	if err != nil {
		return nil, err
	}
	sample := g.meter.Measure(bounded, target)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return sample, sample.Err()
}

// firstSample is sample with the wait shown.
func (g *gauge) firstSample(cmd *cobra.Command, args []string, found func(load.Target) error) (*load.Sample, error) {
	display := progress.New(cmd.ErrOrStderr())
	sample, err := g.sample(cmd.Context(), args, func(target load.Target) error {
		if err := found(target); err != nil {
			return err
		}
		display.Step("Counting writes for " + g.window.String())
		return nil
	})
	display.End(err)
	return sample, err
}
