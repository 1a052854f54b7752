//go:build e2e

// Package e2e tests Shardplane on real pods, in the cluster of E2E_KUBECONFIG. `make e2e` runs it.
package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/kube/podnet"
)

const operatorNamespace = "shardplane-system"

// The management cluster.
var (
	config *rest.Config
	kube   client.WithWatch
	dial   podnet.Dial
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard()) // the writers count their failures themselves
	SetDefaultEventuallyTimeout(4 * time.Minute)
	SetDefaultEventuallyPollingInterval(time.Second)
	if err := setUp(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func setUp(ctx context.Context) (err error) {
	if os.Getenv("E2E_KUBECONFIG") == "" || os.Getenv("E2E_IMAGE") == "" {
		return errors.New("E2E_KUBECONFIG and E2E_IMAGE are not set; run `make e2e`")
	}
	if config, err = clientcmd.BuildConfigFromFlags("", os.Getenv("E2E_KUBECONFIG")); err != nil {
		return err
	}
	config.QPS = -1
	if err := errors.Join(v1alpha1.AddToScheme(scheme.Scheme), apiextensionsv1.AddToScheme(scheme.Scheme), monitoringv1.AddToScheme(scheme.Scheme)); err != nil {
		return err
	}
	if kube, err = client.NewWithWatch(config, client.Options{}); err != nil {
		return err
	}
	if dial, err = podnet.Forward(config); err != nil {
		return err
	}
	if err := containers.start(ctx); err != nil {
		return err
	}
	if _, err := shardplane(ctx, "install", "--image", os.Getenv("E2E_IMAGE")); err != nil {
		return err
	}
	// The default of five minutes would make the test of a bad rollout a long one.
	var operator appsv1.Deployment
	if err := kube.Get(ctx, client.ObjectKey{Namespace: operatorNamespace, Name: "control-plane-operator"}, &operator); err != nil {
		return err
	}
	patch := client.MergeFrom(operator.DeepCopy())
	addKiller(&operator.Spec.Template.Spec)
	container := &operator.Spec.Template.Spec.Containers[0]
	container.Args = append(container.Args, "--restart-timeout=60s")
	return kube.Patch(ctx, &operator, patch)
}

// shardplane runs the CLI against the management cluster and returns its standard output.
func shardplane(ctx context.Context, args ...string) ([]byte, error) {
	return shardplaneWith(ctx, nil, args...)
}

// shardplaneWith adds to the CLI's environment.
func shardplaneWith(ctx context.Context, env []string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "../../bin/shardplane", args...)
	cmd.Env = slices.Concat(os.Environ(), env, []string{"KUBECONFIG=" + os.Getenv("E2E_KUBECONFIG")})
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("shardplane %v: %w\n%s", args, err, &stderr)
	}
	return out, nil
}

// step is one part of a plane's life. Each starts from what the one before left.
type step struct {
	name string
	// long steps are left out under -short.
	long bool
	run  func(*WithT, *hosted)
}

func (p *hosted) live(t *testing.T, steps []step) {
	t.Helper()
	for _, s := range steps {
		if s.long && testing.Short() {
			continue
		}
		passed := t.Run(s.name, func(t *testing.T) {
			p.t = t
			containers.guard(t)
			s.run(NewWithT(t), p)
		})
		if p.t = t; !passed {
			p.dump(t)
			return
		}
	}
}
