package api

import (
	"os"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard()) // without one, controller-runtime prints a stack after 30 seconds
	// Versions that have to be built from source are too slow for every run.
	if extra := os.Getenv("TEST_KUBERNETES_VERSION"); extra != "" {
		versions = map[int]string{int(version.MustParseSemantic(extra).Minor()): extra}
	}
	m.Run()
}
