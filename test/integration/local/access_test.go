package local_test

import (
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
)

func (p *plane) printedConfig(flags ...string) *rest.Config {
	p.t.Helper()
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(p.run(append([]string{"kubeconfig"}, flags...)...)))
	p.Expect(err).NotTo(HaveOccurred())
	return config
}

func (p *plane) readsConfigMaps(config *rest.Config, in string) error {
	_, err := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(in).List(p.ctx(), metav1.ListOptions{})
	return err
}

func TestKubeconfigsHaveWhatRBACGivesThem(t *testing.T) {
	t.Parallel()
	p := planeOf(t)
	p.up()
	forbidden := Satisfy(apierrors.IsForbidden)
	bindings := kubernetes.NewForConfigOrDie(p.printedConfig("--super-admin")).RbacV1().ClusterRoleBindings()

	p.step("a user has the rights of its group, until the kubeconfig expires", func(p *plane) {
		const group = "cn=readers,dc=example"
		p.Expect(p.api().RbacV1().RoleBindings(namespace).Create(p.ctx(), &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "readers"},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: group}},
		}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
		alice := p.printedConfig("--user", "alice", "--group", group)
		p.Expect(p.whoIs(alice)).To(Equal("alice"))
		p.Eventually(p.readsConfigMaps).WithArguments(alice, namespace).Should(Succeed())
		p.Expect(p.readsConfigMaps(alice, metav1.NamespaceSystem)).To(forbidden)
		p.Expect(p.readsConfigMaps(p.printedConfig("--user", "alice"), namespace)).To(forbidden)

		brief := p.printedConfig("--user", "alice", "--group", group, "--ttl", "2s")
		time.Sleep(2 * time.Second)
		p.Expect(p.readsConfigMaps(brief, namespace)).To(Satisfy(apierrors.IsUnauthorized))
	})

	p.step("the administrator's rights stay taken back", func(p *plane) {
		p.Expect(bindings.Delete(p.ctx(), v1alpha1.AdminsGroup, metav1.DeleteOptions{})).To(Succeed())
		p.down()
		p.up()
		p.Expect(p.readsConfigMaps(p.config(), namespace)).To(forbidden)
	})

	p.step("a plane from before that binding gets it", func(p *plane) {
		builtIn, err := bindings.Get(p.ctx(), "cluster-admin", metav1.GetOptions{})
		p.Expect(err).NotTo(HaveOccurred())
		delete(builtIn.Annotations, "shardplane.io/admins-bound")
		p.Expect(bindings.Update(p.ctx(), builtIn, metav1.UpdateOptions{})).Error().NotTo(HaveOccurred())
		p.down()
		pki := p.layout().Dir.PKI()
		p.Expect(os.RemoveAll(pki.Path(credentials.Admin, ""))).To(Succeed())
		p.Expect(os.Rename(pki.Path(credentials.SuperAdmin, ""), pki.Path(credentials.Admin, ""))).To(Succeed())
		p.Expect(p.run("kubeconfig", "--super-admin")).To(Equal(p.run("kubeconfig")))

		p.up()
		p.Expect(p.readsConfigMaps(p.config(), metav1.NamespaceSystem)).To(Succeed())
		p.Expect([]string{p.whoIs(p.config()), p.whoIs(p.printedConfig("--super-admin"))}).To(Equal([]string{"system:admin", "system:super-admin"}))
	})
}
