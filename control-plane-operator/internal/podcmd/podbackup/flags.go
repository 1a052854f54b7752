package podbackup

import (
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/kube/kubebackup"
	"github.com/shardplane/shardplane/internal/kube/kubestore"
)

// podFlags names a plane, and the backup or restore in its record that a pod is for.
type podFlags struct{ namespace, plane, id string }

func (e *podFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&e.namespace, "namespace", "", "the plane's namespace")
	cmd.Flags().StringVar(&e.plane, "plane", "", "the plane's name")
	cmd.Flags().StringVar(&e.id, "id", "", "the ID that the record has for this")
}

// host reads every Secret through the API, so that a missing one is an error with a name, and not a pod that never starts.
func (e podFlags) host() (kubebackup.Host, error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		return kubebackup.Host{}, err
	}
	config.Timeout, config.QPS = 10*time.Second, -1
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return kubebackup.Host{}, err
	}
	c, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return kubebackup.Host{}, err
	}
	leases, err := coordination.NewForConfig(config)
	return kubebackup.Host{Name: e.plane, Store: kubestore.Store{Namespace: e.namespace, Client: c, Live: c, Uncached: true}, Leases: leases}, err
}

// logSteps leaves out a step that is named again while it lasts.
func logSteps() func(string) {
	var last string
	return func(step string) {
		if step != last {
			slog.Info(step)
		}
		last = step
	}
}
