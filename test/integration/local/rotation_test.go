package local_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/pki"
)

func (p *plane) authorities() map[string]string {
	p.t.Helper()
	certificates := map[string]string{}
	for _, a := range layout.Dir(p.dir).Report().Status.Certificates.Authorities {
		certificates[a.Name] = string(p.read(filepath.Join(p.dir, "pki", a.Name, "ca.crt")))
	}
	return certificates
}

// supply puts a new authority where a spec can name it as a Secret, and returns its certificate.
func (p *plane) supply(secret string) string {
	p.t.Helper()
	pair, err := pki.NewAuthority(secret, time.Now())
	p.Expect(err).NotTo(HaveOccurred())
	dir := filepath.Join(p.dir, "secrets", secret)
	p.Expect(os.MkdirAll(dir, 0o700)).To(Succeed())
	p.Expect(os.WriteFile(filepath.Join(dir, "tls.crt"), pair.Cert, 0o600)).To(Succeed())
	p.Expect(os.WriteFile(filepath.Join(dir, "tls.key"), pair.Key, 0o600)).To(Succeed())
	return string(pair.Cert)
}

func TestEveryAuthorityIsRotatedUnderWriters(t *testing.T) {
	t.Parallel()
	p := newPlane(t)
	p.want(shape{main: 1, events: 1, eventsOnDisk: true, leases: 3})

	t.Log("an authority comes from a Secret, which must be there")
	p.spec += "  certificates: {authorities: [{name: etcd-signer, secretName: first}]}\n"
	p.Expect(p.upFails()).To(And(ContainSubstring("Secret first cannot be etcd-signer: it does not exist"), ContainSubstring("plane/secrets")))
	supplied := p.supply("first")
	p.up()
	before, oldUser, writers := p.authorities(), p.config(), p.startWriters()
	p.Expect(before).To(And(HaveLen(10), HaveKeyWithValue("etcd-signer", supplied)))
	p.edit("first", "second")
	p.Expect(p.upFails()).To(ContainSubstring("Secret second cannot be etcd-signer"))
	p.edit("second", "first")
	supplied = p.supply("first")

	t.Log("a rotation outlives the command and every process, and a new key in the Secret starts one too")
	rotation := p.command("rotate", "--all")
	p.Expect(rotation.Start()).To(Succeed())
	p.Eventually(func() record.RotationStep { return p.layout().Record.Trust.Rotation("etcd-leases-peer-signer").Step }).
		WithPolling(20 * time.Millisecond).Should(Equal(record.Reissue))
	p.killAll(rotation)
	_, notes, err := p.try(upArgs...)
	p.Expect(err).NotTo(HaveOccurred(), notes)
	p.Expect(notes).To(ContainSubstring("note: the rotation of root-ca is at " + string(v1alpha1.RotationAwaitingConfirmation)))
	for name, certificate := range p.authorities() {
		p.Expect(certificate == before[name]).To(Equal(name == "root-ca"), name)
	}
	p.Expect(p.authorities()).To(HaveKeyWithValue("etcd-signer", supplied))
	writers.check("all but the root authority, with the first kubeconfig")

	t.Log("the root authority goes only on a person's word")
	p.Expect(bytes.Count(p.config().CAData, []byte("BEGIN"))).To(Equal(2))
	for _, w := range writers {
		w.use(p.api())
	}
	p.Expect(p.run("rotate", "--confirm")).To(HavePrefix("root-ca: now "))
	writers.check("the root authority, with the kubeconfig from before the confirmation")
	p.Expect(string(p.config().CAData)).To(And(Equal(p.authorities()["root-ca"]), Not(Equal(before["root-ca"]))))
	p.Expect(p.api().CoreV1().Namespaces().Get(p.ctx(), namespace, metav1.GetOptions{})).Error().NotTo(HaveOccurred())
	oldUser.CAData = p.config().CAData
	_, err = kubernetes.NewForConfigOrDie(oldUser).CoreV1().Namespaces().Get(p.ctx(), namespace, metav1.GetOptions{})
	p.Expect(err).To(Or(Satisfy(apierrors.IsUnauthorized), Satisfy(apierrors.IsForbidden)), "the old certificate names nobody now")
	p.Expect(p.text()).To(And(HavePrefix("demo: Available"), Not(ContainSubstring("Progressing"))))
}

// expireLeaves gives a stopped plane the keys that it would have if it had last run two years ago.
func (p *plane) expireLeaves() {
	p.t.Helper()
	loaded := p.layout()
	loaded.Record.KeysIssued = false
	keyring := loaded.Dir.PKI().Path(credentials.Keyring, credentials.KeyringFile)
	keys := p.read(keyring)
	p.Expect(os.RemoveAll(string(loaded.Dir.PKI()))).To(Succeed())
	p.write(keyring, keys)
	state, err := credentials.Sync(p.ctx(), loaded.Dir.Keys(), loaded.Plane, loaded.URL("kube-apiserver"), time.Now().AddDate(-2, 0, 0))
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(state.Status(nil, credentials.Observation{}).EarliestLeaf.ExpirationTime.Time).To(BeTemporally("<", time.Now()))
	p.Expect(os.WriteFile(loaded.Dir.Kubeconfig(), p.read(loaded.Dir.AdminKubeconfig()), 0o600)).To(Succeed())
}
