package testenv

import (
	"cmp"
	"fmt"
	"os"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// DefaultVersion is the Kubernetes version of the examples.
const DefaultVersion = "v1.34.3"

const versionEnv = "TEST_KUBERNETES_VERSION"

// Version is the Kubernetes version of tests that name none: $TEST_KUBERNETES_VERSION, else DefaultVersion.
func Version() string { return cmp.Or(os.Getenv(versionEnv), DefaultVersion) }

// Versions are those of tests that compare several. $TEST_KUBERNETES_VERSION replaces them.
func Versions() []string {
	if asked := os.Getenv(versionEnv); asked != "" {
		return []string{asked}
	}
	return []string{"v1.33.4", DefaultVersion}
}

// CheckVersion asks a running kube-apiserver whether it has the version in $TEST_KUBERNETES_VERSION, if that is set.
func CheckVersion(config *rest.Config) error {
	asked := os.Getenv(versionEnv)
	if asked == "" {
		return nil
	}
	api, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	got, err := api.ServerVersion()
	if err != nil {
		return err
	}
	if got.GitVersion != asked {
		return fmt.Errorf("%s asks for %s, but this test runs kube-apiserver %s", versionEnv, asked, got.GitVersion)
	}
	return nil
}
