// Package podmover is the mover as a pod.
package podmover

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/control-plane-operator/internal/servers"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/kube/memberpod"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/internal/move/mover"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/shard"
	"github.com/shardplane/shardplane/support/stateful"
)

// apiServers are a plane's, as its mover sees them.
type apiServers struct {
	client    client.Client
	namespace string
	old, next int
	replicas  int
}

// Command returns the mover's container.
func Command() *cobra.Command {
	var api apiServers
	job := mover.Job{Servers: &api, Log: slog.Default()}
	cmd := &cobra.Command{
		Use:   "move",
		Short: "Carry out the move that a plane's record has (a container)",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), job, &api) },
	}
	cmd.Flags().StringVar(&api.namespace, "namespace", "", "the plane's namespace")
	cmd.Flags().IntVar(&api.next, "layout", 0, "the layout that the move leads to")
	cmd.Flags().IntVar(&api.replicas, "apiservers", 1, "how many new apiservers must be ready")
	cmd.Flags().Int64Var(&job.BytesPerSecond, "bytes-per-second", 0, "the limit of the first copy, or 0 for none")
	return cmd
}

// run waits at the end, because a Deployment would start a finished container again.
func run(ctx context.Context, job mover.Job, api *apiServers) (err error) {
	probes := &http.Server{Addr: fmt.Sprint(":", plane.SidecarPort), ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}
	go func() { _ = probes.ListenAndServe() }() // kubelet notices if it does not
	if api.client, err = newClient(); err != nil {
		return err
	}
	if job.Record, err = memberpod.ReadRecord(ctx, api.namespace); err != nil {
		return err
	}
	if job.Record.Move.NeedsMover() && job.Record.Moves.Layout == api.next {
		before, _ := job.Record.Layouts()
		api.old = before.Number
		job.Cluster = func(s shard.Shard) (etcdcluster.Cluster, error) { return memberpod.Cluster(s, api.namespace) }
		if err := mover.Run(ctx, job); err != nil && ctx.Err() == nil {
			return err
		}
	}
	<-ctx.Done()
	return nil
}

// newClient knows its kinds beforehand, so that no discovery falls into the pause.
func newClient() (client.Client, error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, err
	}
	config.Timeout, config.QPS = 10*time.Second, -1
	kinds := meta.NewDefaultRESTMapper(nil)
	for _, kind := range []schema.GroupVersionKind{
		corev1.SchemeGroupVersion.WithKind("Pod"), corev1.SchemeGroupVersion.WithKind("Service"),
		appsv1.SchemeGroupVersion.WithKind("Deployment"), appsv1.SchemeGroupVersion.WithKind("ReplicaSet"),
	} {
		kinds.Add(kind, meta.RESTScopeNamespace)
	}
	return client.New(config, client.Options{Mapper: kinds})
}

func address(pod corev1.Pod) string {
	return net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(plane.APIServerPort))
}

func (a *apiServers) Standby(ctx context.Context) (configs []*rest.Config, _ error) {
	pods, err := servers.Pods(ctx, a.client, a.namespace, a.next)
	if err != nil {
		return nil, err
	}
	admin, err := clientcmd.BuildConfigFromFlags("", credentials.PodDir.Path(credentials.Admin, credentials.KubeconfigFile))
	if err != nil {
		return nil, err
	}
	for _, pod := range slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }) {
		if !podnet.Ready(&pod) {
			return nil, fmt.Errorf("%s %s", pod.Name, cmp.Or(stateful.Trouble(&pod), "is not ready"))
		}
		config := rest.CopyConfig(admin)
		config.Host, config.ServerName = "https://"+address(pod), plane.APIServerService
		configs = append(configs, config)
	}
	if len(configs) < a.replicas {
		return nil, fmt.Errorf("%d of %d are ready", len(configs), a.replicas)
	}
	return configs, nil
}

func (a *apiServers) Switch(ctx context.Context) error {
	if err := servers.Point(ctx, a.client, a.namespace, a.next); err != nil {
		return err
	}
	pods, err := servers.Dismiss(ctx, a.client, a.client, a.namespace, a.old)
	if err != nil {
		return fmt.Errorf("end the old apiservers: %w", err)
	}
	var addresses []string
	for _, pod := range pods {
		if pod.Status.PodIP != "" {
			addresses = append(addresses, address(pod))
		}
	}
	mover.AwaitClosed(ctx, addresses...)
	return nil
}

func (a *apiServers) Withdraw(ctx context.Context) error {
	_, err := servers.Dismiss(ctx, a.client, a.client, a.namespace, a.next)
	return err
}
