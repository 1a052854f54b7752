package encryption_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
)

func TestASecretThatOutlivedItsNamespaceIsNotPassedOver(t *testing.T) {
	g, ctx, admin := NewWithT(t), t.Context(), testenv.APIServer(t, testenv.Options{})
	api, name := corev1client.NewForConfigOrDie(admin), metav1.ObjectMeta{Name: "orphan"}
	g.Expect(api.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: name}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	g.Expect(api.Secrets(name.Name).Create(ctx, &corev1.Secret{ObjectMeta: name}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	g.Expect(encryption.Rewrite(ctx, admin)).To(Succeed())

	g.Expect(api.Namespaces().Delete(ctx, name.Name, metav1.DeleteOptions{})).To(Succeed())
	ending, err := api.Namespaces().Get(ctx, name.Name, metav1.GetOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	ending.Spec.Finalizers = nil
	g.Expect(api.Namespaces().Finalize(ctx, ending, metav1.UpdateOptions{})).Error().NotTo(HaveOccurred())
	g.Eventually(encryption.Rewrite, "1m").WithArguments(ctx, admin).Should(MatchError(HavePrefix("rewrite Secret orphan/orphan: namespaces")))

	g.Expect(api.Secrets(name.Name).Delete(ctx, name.Name, metav1.DeleteOptions{})).To(Succeed())
	g.Expect(encryption.Rewrite(ctx, admin)).To(Succeed())
}
