package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
)

// Options describes a kube-apiserver. The zero value is usable.
type Options struct {
	// Version defaults to what the function Version returns.
	Version string
	// CRDs are served by the time the server is returned.
	CRDs []*apiextensionsv1.CustomResourceDefinition
	// Flags are written as --name=value. Each replaces the default of the same name.
	Flags []string
	// EtcdURL defaults to an etcd of the server's own.
	EtcdURL string
}

// APIServer starts a kube-apiserver with RBAC and returns an admin's configuration.
// No controllers run beside it, so nothing collects garbage or makes pods.
func APIServer(t testing.TB, opts Options) *rest.Config {
	t.Helper()
	config, stop, err := StartAPIServer(opts)
	if err != nil {
		t.Fatal(err)
	}
	stopWith(t, stop)
	return config
}

// StartAPIServer is APIServer for TestMain. Unless it fails, the caller must call stop,
// which returns an error if the server has ended by itself or logged a panic.
func StartAPIServer(opts Options) (config *rest.Config, stop func() error, err error) {
	var cleanups []func()
	var death error
	stopAll := func() error {
		for _, cleanup := range slices.Backward(cleanups) {
			cleanup()
		}
		cleanups = nil
		return death
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, stopAll())
		}
	}()

	path, err := binary(context.Background(), kubebin.APIServer, opts.Version)
	if err != nil {
		return nil, nil, err
	}
	if opts.EtcdURL == "" {
		endpoint, stopEtcd, err := startEtcd()
		if err != nil {
			return nil, nil, err
		}
		opts.EtcdURL, cleanups = endpoint, append(cleanups, stopEtcd)
	}
	dir, err := os.MkdirTemp("", "testenv-apiserver-")
	if err != nil {
		return nil, nil, err
	}
	cleanups = append(cleanups, func() { _ = os.RemoveAll(dir) })
	if config, err = writeCredentials(dir); err != nil {
		return nil, nil, err
	}
	server, err := serve(path, dir, opts, config)
	if err != nil {
		return nil, nil, err
	}
	cleanups = append(cleanups, func() { death = server.stop() })
	if err := CheckVersion(config); err != nil {
		return nil, nil, err
	}

	install := envtest.CRDInstallOptions{MaxTime: startTimeout}
	for _, crd := range opts.CRDs {
		install.CRDs = append(install.CRDs, crd.DeepCopy())
	}
	if _, err := envtest.InstallCRDs(config, install); err != nil {
		return nil, nil, err
	}
	return config, stopAll, nil
}

// writeCredentials writes the files that flags refers to, and returns the admin's side of them.
func writeCredentials(dir string) (*rest.Config, error) {
	servingCert, servingKey, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	if err != nil {
		return nil, err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	token := rand.Text()
	write := func(name string, data []byte) error { return os.WriteFile(filepath.Join(dir, name), data, 0o600) }
	config := &rest.Config{BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: servingCert}, QPS: 1000, Burst: 2000}
	return config, errors.Join(
		write("tls.crt", servingCert),
		write("tls.key", servingKey),
		write("sa.key", signingKey),
		write("tokens.csv", []byte(token+",admin,admin,system:masters\n")),
	)
}

func flags(dir, port string, opts Options) []string {
	defaults := []string{
		"--etcd-servers=" + opts.EtcdURL,
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none", // Endpoints may not hold a loopback address
		"--secure-port=" + port,
		"--tls-cert-file=" + filepath.Join(dir, "tls.crt"),
		"--tls-private-key-file=" + filepath.Join(dir, "tls.key"),
		"--token-auth-file=" + filepath.Join(dir, "tokens.csv"),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + filepath.Join(dir, "sa.key"),
		"--service-account-signing-key-file=" + filepath.Join(dir, "sa.key"),
		"--service-cluster-ip-range=10.0.0.0/16",
		"--allow-privileged=true",
		"--disable-admission-plugins=ServiceAccount", // no controller makes the default accounts
	}
	for _, flag := range opts.Flags {
		name, _, _ := strings.Cut(flag, "=")
		defaults = slices.DeleteFunc(defaults, func(d string) bool { return strings.HasPrefix(d, name+"=") })
	}
	return append(defaults, opts.Flags...)
}

// serve starts the server on a free port, which it writes to config, and waits until it is ready.
func serve(path, dir string, opts Options, config *rest.Config) (*process, error) {
	for attempt := 1; ; attempt++ {
		port, err := freePort()
		if err != nil {
			return nil, err
		}
		config.Host = "https://127.0.0.1:" + port
		server, err := startProcess(path, flags(dir, port, opts), filepath.Join(dir, "log"))
		if err != nil {
			return nil, err
		}
		if err = awaitReady(server, config); err == nil {
			return server, nil
		}
		server.kill()
		// Another process can take the port between our look and the server's bind.
		if log := server.logTail(); attempt == 3 || !strings.Contains(log, "address already in use") {
			return nil, fmt.Errorf("start kube-apiserver: %w; its log ends:\n%s", err, log)
		}
	}
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, errors.Join(err, listener.Close())
}

func awaitReady(server *process, config *rest.Config) error {
	api, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	var last error
	err = wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, startTimeout, false, func(ctx context.Context) (bool, error) {
		if server.hasExited() {
			return false, errors.New("it exited")
		}
		// The default namespace comes a moment after readiness.
		for _, path := range []string{"/readyz", "/api/v1/namespaces/default"} {
			if last = api.RESTClient().Get().AbsPath(path).MaxRetries(0).Do(ctx).Error(); last != nil {
				return false, nil //nolint:nilerr // not ready yet; a timeout reports it
			}
		}
		return true, nil
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("not ready after %s: %w", startTimeout, last)
	}
	return err
}
