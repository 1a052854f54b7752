package operator

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
)

func TestInstallLeavesAnOldClusterAlone(t *testing.T) {
	g := NewWithT(t)
	cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/version" {
			t.Errorf("install went on to %s %s", r.Method, r.URL.Path)
		}
		_, _ = fmt.Fprint(w, `{"gitVersion": "v1.31.9-eks-5d4a308"}`)
	}))
	defer cluster.Close()
	err := Install(t.Context(), &rest.Config{Host: cluster.URL}, InstallOptions{}, func(string) {})
	g.Expect(err).To(MatchError(ContainSubstring("runs Kubernetes v1.31.9-eks-5d4a308, and Shardplane's CRD needs 1.32 or later")))
}
