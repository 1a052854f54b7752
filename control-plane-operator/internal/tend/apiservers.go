package tend

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/control-plane-operator/internal/servers"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
)

// EachAPIServer includes those that are not ready, as none is while the default shard is away.
func (r healRuntime) EachAPIServer(ctx context.Context, visit func(*rest.Config) error) error {
	pods, err := servers.Pods(ctx, r.s.Live, r.s.Namespace, r.s.Record.Layout)
	if err != nil {
		return err
	}
	for i := range pods {
		if err := r.visitAPIServer(ctx, &pods[i], visit); err != nil {
			return fmt.Errorf("%s: %w", pods[i].Name, err)
		}
	}
	return nil
}

func (r healRuntime) visitAPIServer(ctx context.Context, pod *corev1.Pod, visit func(*rest.Config) error) error {
	running := slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == kubebin.APIServer && c.State.Running != nil
	})
	if lost, err := r.s.NodeLost(ctx, pod); err != nil || lost || !running {
		return err
	}
	server, hangUp, err := r.s.Dial.API(r.s.Kubeconfig, client.ObjectKeyFromObject(pod))
	if err != nil {
		return err
	}
	defer hangUp()
	return visit(server)
}
