package testenv

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
)

// ControllerManager runs the named controllers of a kube-controller-manager, such as "statefulset"
// and "garbagecollector", against a server from APIServer. It does not wait for them to start.
func ControllerManager(t testing.TB, config *rest.Config, controllers ...string) {
	t.Helper()
	stop, err := StartControllerManager(config, controllers...)
	if err != nil {
		t.Fatal(err)
	}
	stopWith(t, stop)
}

// StartControllerManager is ControllerManager for TestMain. Unless it fails, the caller must call stop,
// which returns an error if the process has ended by itself or logged a panic.
func StartControllerManager(config *rest.Config, controllers ...string) (stop func() error, err error) {
	path, err := binary(context.Background(), kubebin.ControllerManager, "")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "testenv-controller-manager-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(dir)
		}
	}()
	kubeconfig := filepath.Join(dir, "kubeconfig")
	err = clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, kubeconfig)
	if err != nil {
		return nil, err
	}
	manager, err := startProcess(path, []string{
		"--kubeconfig=" + kubeconfig,
		"--controllers=" + strings.Join(controllers, ","),
		"--secure-port=0",
		"--leader-elect=false",
		"--kube-api-qps=1000",
		"--kube-api-burst=2000",
	}, filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	return func() error { return errors.Join(manager.stop(), os.RemoveAll(dir)) }, nil
}
