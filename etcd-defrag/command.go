// Package sidecar is etcd-defrag, which runs beside every etcd member.
//
// It defragments the shard when that is due, drains its member for that, and promotes it after it has
// joined as a learner. It prunes the data that was set aside, and passes on the
// probes and metrics that etcd serves only on loopback.
package sidecar

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/kube/maintenance"
	"github.com/shardplane/shardplane/internal/kube/memberpod"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/version"
)

const metricsPort = 2381

type options struct {
	pod        memberpod.Pod
	lease      string
	interval   time.Duration
	thresholds defrag.Thresholds
}

// Command returns the program.
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:          "etcd-defrag",
		Short:        "Defragment an etcd shard, one member at a time (a sidecar)",
		Version:      version.String(),
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE:         func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	o.pod.AddFlags(flags)
	flags.StringVar(&o.lease, "leader-election-id", "", "the shard's Lease (default: the one that the operator makes for --shard)")
	flags.DurationVar(&o.interval, "interval", defrag.DefaultInterval, "the time between checks")
	flags.Int64Var(&o.thresholds.MinBytes, "min-bytes", defrag.DefaultThresholds.MinBytes, "leave smaller databases alone")
	flags.IntVar(&o.thresholds.MinFreePercent, "min-free-percent", defrag.DefaultThresholds.MinFreePercent, "leave databases with a smaller unused share alone")
	return cmd
}

func (o *options) run(ctx context.Context) error {
	if err := o.pod.Check(); err != nil {
		return err
	}
	if o.interval <= 0 {
		return fmt.Errorf("--interval is %s; it must be positive", o.interval)
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	config.Timeout = 15 * time.Second
	leases, leasesErr := coordination.NewForConfig(config)
	core, coreErr := corev1client.NewForConfig(config)
	scrapeTLS, scrapeErr := o.pod.Files().Metrics.ServerTLS(o.pod.TLSMinVersion, o.pod.Ciphers)
	drainTLS, drainErr := o.pod.Files().Server.ServerTLS(o.pod.TLSMinVersion, o.pod.Ciphers)
	if err := cmp.Or(leasesErr, coreErr, scrapeErr, drainErr); err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	d := o.defragmenter(leases, newReporter(registry, core, &o.pod))
	drainer := &drainer{member: o.pod.Name, pods: core.Pods(o.pod.Namespace), cluster: o.cluster}
	etcd := newRelay(memberpod.EtcdMetricsURL)
	signalled := ctx
	group, ctx := errgroup.WithContext(ctx)
	defer func() {
		if signalled.Err() != nil { // the pod ends, and etcd's preStop hook leaves time for this
			drainer.prepareClients(context.WithoutCancel(signalled))
		}
	}()
	group.Go(func() error {
		return serve(ctx, address(plane.SidecarPort), nil, etcd.probes(memberpod.Volume, o.pod.UID, o.own, drainer.drained))
	})
	group.Go(func() error { return serve(ctx, address(plane.DrainPort), drainTLS, defrag.ServeDrain(drainer.drain)) })
	group.Go(func() error { return serve(ctx, address(metricsPort), scrapeTLS, etcd.metrics(registry)) })
	group.Go(func() error {
		promote(ctx, o.cluster, o.built, o.pod.Name)
		d.run(ctx, o.interval)
		return nil
	})
	group.Go(func() error { return newKindMetrics(registry, o.pod.Name, o.cluster, o.pod.ReadRecord).run(ctx) })
	group.Go(func() error { return o.prune(ctx) })
	return group.Wait()
}

func (o *options) defragmenter(leases coordination.LeasesGetter, report *reporter) *defragmenter {
	if o.lease == "" {
		o.lease = o.pod.Shard.Names().Lease
	}
	return &defragmenter{
		member:     o.pod.Name,
		cluster:    o.cluster,
		built:      o.built,
		thresholds: o.thresholds,
		target:     podnet.DefragTarget,
		lock:       maintenance.Lock{Leases: leases, Namespace: o.pod.Namespace, Name: o.lease, Holder: o.pod.Name + "_" + o.pod.UID},
		report:     report,
	}
}

// cluster reads the certificates anew each time, because they are renewed in place.
func (o *options) cluster() (etcdcluster.Cluster, error) {
	tls, err := o.pod.Files().Root.ClientTLS()
	return etcdcluster.Cluster{Members: o.pod.Members(), TLS: tls}, err
}

func (o *options) own(ctx context.Context) (etcdcluster.MemberState, error) {
	cluster, err := o.cluster()
	if err != nil {
		return etcdcluster.MemberState{}, err
	}
	return observeOne(ctx, cluster, o.pod.Name), nil
}

func (o *options) built(ctx context.Context) (*record.Shard, error) {
	rec, err := o.pod.ReadRecord(ctx)
	if err != nil {
		return nil, err
	}
	if built := rec.Generation(o.pod.Shard.Name, o.pod.Shard.Generation); built != nil {
		return built, nil
	}
	return nil, fmt.Errorf("the plane's record has no shard %s", o.pod.Shard.Name)
}

func address(port int) string { return net.JoinHostPort("", strconv.Itoa(port)) }
