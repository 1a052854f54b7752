package componenttest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/shardplane/shardplane/support/component"
	"github.com/shardplane/shardplane/support/component/componenttest"
)

type recorder struct {
	testing.TB
	failure string
}

func (r *recorder) Errorf(format string, args ...any) { r.failure += fmt.Sprintf(format, args...) }
func (r *recorder) Fatalf(format string, args ...any) { r.Errorf(format, args...); runtime.Goexit() }
func (r *recorder) Fatal(args ...any)                 { r.Fatalf("%s", fmt.Sprint(args...)) }

// failureOf returns what Golden would fail a test with.
func failureOf(t *testing.T, file string, c *component.Component) string {
	r, done := &recorder{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		componenttest.Golden(r, file, component.Builder{Scheme: scheme.Scheme, Namespace: "demo"}, c)
	}()
	<-done
	return r.failure
}

func configMap(name string) *component.Component {
	return component.New("c", fstest.MapFS{"c.yaml": {Data: []byte("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ . }}\n")}}, name)
}

func TestGolden(t *testing.T) {
	g := NewWithT(t)
	file := filepath.Join(t.TempDir(), "testdata", "c.yaml")
	t.Setenv("UPDATE_GOLDEN", "")
	g.Expect(failureOf(t, file, configMap("first"))).To(ContainSubstring("write it with UPDATE_GOLDEN=1"))

	t.Setenv("UPDATE_GOLDEN", "1")
	g.Expect(failureOf(t, file, configMap("first"))).To(BeEmpty())
	g.Expect(failureOf(t, file, configMap(""))).To(ContainSubstring("has no name"))
	calls := 0
	impure := component.Adapt(configMap("first"), "c.yaml", func(c *corev1.ConfigMap) error {
		calls++
		c.Name += strconv.Itoa(calls)
		return nil
	})
	g.Expect(failureOf(t, file, impure)).To(ContainSubstring("two builds of the same components differ"))

	t.Setenv("UPDATE_GOLDEN", "")
	g.Expect(failureOf(t, file, configMap("first"))).To(BeEmpty())
	g.Expect(failureOf(t, file, configMap("second"))).To(MatchRegexp(`(?s)-.*name: first.*\+.*name: second`))
	g.Expect(os.ReadFile(file)).To(ContainSubstring("name: first"))
}
