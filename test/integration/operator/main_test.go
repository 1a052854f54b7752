// Package operator runs the operator's program against a real apiserver, with the role that
// `shardplane install` gives it. No kubelet runs here, so no pod does; test/e2e has those.
package operator

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	routev1 "github.com/openshift/api/route/v1"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/api/v1alpha1/crd"
	cpo "github.com/shardplane/shardplane/control-plane-operator"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

var (
	admin   *rest.Config
	kube    client.Client
	program string
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	log.SetLogger(logr.Discard())
	SetDefaultEventuallyTimeout(90 * time.Second)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	dir, err := os.MkdirTemp("", "operator-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	program = filepath.Join(dir, "control-plane-operator")
	if out, err := exec.CommandContext(context.Background(), "go", "build", "-ldflags=-s -w", "-o", program, "../../../cmd/control-plane-operator").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	var stop func() error
	if admin, stop, err = testenv.StartAPIServer(testenv.Options{
		CRDs:  crd.All(),
		Flags: []string{"--enable-admission-plugins=OwnerReferencesPermissionEnforcement"},
	}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stop()) }()
	if err := errors.Join(v1alpha1.AddToScheme(scheme.Scheme), apiextensionsv1.AddToScheme(scheme.Scheme), monitoringv1.AddToScheme(scheme.Scheme),
		gatewayv1.Install(scheme.Scheme), routev1.Install(scheme.Scheme)); err != nil {
		return err
	}
	if kube, err = client.New(admin, client.Options{}); err != nil {
		return err
	}
	if err := install(); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.New("FAIL")
	}
	return nil
}

func install() error {
	var manifests bytes.Buffer
	if err := cpo.WriteManifests(&manifests, cpo.InstallOptions{}); err != nil {
		return err
	}
	objects, err := decode(&manifests)
	for _, object := range objects {
		err = errors.Join(err, client.IgnoreAlreadyExists(kube.Create(context.Background(), object, client.FieldValidation("Strict"))))
	}
	return err
}

func decode(r io.Reader) (objects []*unstructured.Unstructured, err error) {
	for decoder := yaml.NewYAMLToJSONDecoder(r); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
}
