// Package operator is control-plane-operator: the program, the manifests that install it, and the
// objects that it makes for a plane.
package operator

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/control-plane-operator/internal/controller"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podcmd/podbackup"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podcmd/podinit"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podcmd/podmover"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podcmd/relay"
	"github.com/shardplane/shardplane/internal/kube/podnet"
	"github.com/shardplane/shardplane/internal/version"
)

const defaultNamespace = "shardplane-system"

// gcPercent is below Go's 100, which trades processor time for memory in a large fleet.
const gcPercent = 50

type options struct {
	controller.Options
	inCluster               bool
	leaderElect             bool
	metricsAddr, healthAddr string
	pprofAddr               string
	planeSelector           string
}

// Command returns the program, with the containers of its own as its subcommands.
func Command() *cobra.Command {
	o := options{inCluster: os.Getenv("KUBERNETES_SERVICE_HOST") != "" && os.Getenv("KUBECONFIG") == ""}
	o.Sharding = true
	cmd := &cobra.Command{
		Use:               "control-plane-operator",
		Short:             "Run the hosted control planes of a management cluster",
		Long:              "Run the hosted control planes of a management cluster: the one that this runs in, or that of KUBECONFIG.",
		Version:           version.String(),
		Args:              cobra.NoArgs,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE:              func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	// On a workstation, ports are opened only when asked for.
	metrics, health := "0", "0"
	if o.inCluster {
		metrics, health = ":8080", ":8081"
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Fleet.Namespace, "namespace", defaultNamespace, "the operator's own namespace")
	flags.StringVar(&o.Fleet.ToolsImage, "image", version.Image(), "the image of the init containers and the sidecar")
	flags.StringVar(&o.Fleet.Mirror, "image-mirror", "", "a registry to use in place of upstream's")
	flags.StringVar(&o.Fleet.PullSecret, "image-pull-secret", "", "a Secret in --namespace with which the pods of all planes pull images")
	flags.StringVar(&o.planeSelector, "plane-selector", "", "the label selector of the planes that this operator takes (default all)")
	flags.Var(featureGates{sharding: &o.Sharding}, "feature-gates", "EtcdSharding=false refuses new shards, and leaves those that run alone")
	flags.DurationVar(&o.RestartTimeout, "restart-timeout", 5*time.Minute, "how long a restarted etcd member has to come back before its new pod template is withdrawn")
	flags.IntVar(&o.MaxReplacements, "max-replacements", 5, "how many etcd members whose node or volume is gone are replaced at once, over all planes; 0 replaces none")
	flags.IntVar(&o.MaxMoves, "max-moves", 3, "how many planes move kinds between shards at once; 0 lets none begin")
	flags.IntVar(&o.MaxBackups, "max-backups", 10, "how many planes are backed up at once; 0 lets none begin")
	flags.IntVar(&o.MaxRollouts, "max-rollouts", 5, "how many planes take this operator's new pod templates at once; 0 lets none begin")
	flags.DurationVar(&o.WaveSoak, "wave-soak", 5*time.Minute, "how long a plane must be ready on those templates before its turn ends")
	flags.BoolVar(&o.leaderElect, "leader-elect", true, "act only while holding the Lease in --namespace")
	flags.StringVar(&o.metricsAddr, "metrics-bind-address", metrics, `where to serve /metrics, or "0"`)
	flags.StringVar(&o.healthAddr, "health-probe-bind-address", health, `where to serve /healthz and /readyz, or "0"`)
	flags.StringVar(&o.pprofAddr, "pprof-bind-address", "0", `where to serve Go's profiles, with no authentication, or "0"`)
	cmd.AddCommand(podinit.PrepareMember(), podinit.WaitForEtcd(), podmover.Command(), podbackup.Backup(), podbackup.Record(), podbackup.Restore(), relay.Command())
	return cmd
}

func (o *options) run(ctx context.Context) error {
	log := logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil))
	ctrl.SetLogger(log)
	klog.SetLogger(log)
	planes, err := labels.Parse(o.planeSelector)
	if err != nil {
		return fmt.Errorf("--plane-selector %q: %w; write a label selector, such as fleet=a", o.planeSelector, err)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return fmt.Errorf("no management cluster: %w", err)
	}
	if o.leaderElect && !o.inCluster {
		// Where the operator was never installed, there is no other to take turns with.
		if o.leaderElect, err = namespaceExists(ctx, config, o.Fleet.Namespace); err != nil {
			return err
		}
	}
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:                        components.NewScheme(),
		Cache:                         controller.CacheOptions(planes),
		NewCache:                      controller.NewCache,
		Metrics:                       metricsserver.Options{BindAddress: o.metricsAddr},
		HealthProbeBindAddress:        o.healthAddr,
		PprofBindAddress:              o.pprofAddr,
		LeaderElection:                o.leaderElect,
		LeaderElectionID:              "control-plane-operator",
		LeaderElectionNamespace:       o.Fleet.Namespace,
		LeaderElectionReleaseOnCancel: true,
	})
	if meta.IsNoMatchError(err) {
		return errors.New("the cluster lacks one of Shardplane's CRDs; run `shardplane install`")
	} else if err != nil {
		return err
	}
	if o.Dial = podnet.Direct(mgr.GetClient()); !o.inCluster {
		if o.Dial, err = podnet.Forward(config); err != nil {
			return err
		}
	}
	synced := func(req *http.Request) error {
		if !mgr.GetCache().WaitForCacheSync(req.Context()) {
			return errors.New("the cache has not synced")
		}
		return nil
	}
	if err := errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("cache", synced), controller.Setup(ctx, mgr, o.Options)); err != nil {
		return err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return err
	}
	publicAuthorities := len(roots.Subjects()) //nolint:staticcheck // it is exact on Linux
	log.Info("starting", "version", version.String(), "leaderElection", o.leaderElect, "publicAuthorities", publicAuthorities)
	return mgr.Start(ctx)
}

func namespaceExists(ctx context.Context, config *rest.Config, name string) (bool, error) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return false, err
	}
	_, err = core.Namespaces().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}
