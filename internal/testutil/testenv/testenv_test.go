package testenv_test

import (
	"testing"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

func TestAPIServerHonoursItsOptionsAndStops(t *testing.T) {
	g := NewWithT(t)
	endpoint := testenv.Etcd(t)
	config, stop, err := testenv.StartAPIServer(testenv.Options{EtcdURL: endpoint, Flags: []string{"--etcd-prefix=/other"}})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(stop()).To(Succeed()) })

	admin := kubernetes.NewForConfigOrDie(config)
	g.Expect(admin.ServerVersion()).To(HaveField("GitVersion", testenv.Version()))
	t.Setenv("TEST_KUBERNETES_VERSION", "v1.32.0")
	g.Expect(testenv.CheckVersion(config)).To(MatchError(ContainSubstring("asks for v1.32.0, but this test runs kube-apiserver v1.3")))
	_, err = admin.CoreV1().ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{})
	g.Expect(err).NotTo(HaveOccurred())

	etcd, err := clientv3.NewFromURL(endpoint)
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = etcd.Close() })
	g.Expect(etcd.Get(t.Context(), "/other/configmaps/default/a")).To(HaveField("Kvs", HaveLen(1)))

	config.Impersonate.UserName = "nobody"
	_, err = kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("default").Get(t.Context(), "a", metav1.GetOptions{})
	g.Expect(err).To(MatchError(apierrors.IsForbidden, "IsForbidden"))

	g.Expect(stop()).To(Succeed())
	_, err = admin.ServerVersion()
	g.Expect(err).To(HaveOccurred())
}

func TestAPIServerThatCannotStartSaysWhy(t *testing.T) {
	_, _, err := testenv.StartAPIServer(testenv.Options{Flags: []string{"--no-such-flag"}})
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("unknown flag: --no-such-flag")))
}
