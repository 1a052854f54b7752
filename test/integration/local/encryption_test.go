package local_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/local/layout"
)

var rotateKey = []string{"rotate", "--encryption-key", "--timeout=5m"}

func TestASecretIsNeverStoredInTheClear(t *testing.T) {
	t.Parallel()
	p, hidden := planeOf(t), strings.ToLower(rand.Text())
	p.up()
	p.add(hidden)
	expectHidden := func(p *plane, shard string) (key string) {
		p.t.Helper()
		key = p.expectOneKey(shard)
		p.Eventually(p.filesWith).WithArguments("/secrets/default/"+hidden).WithPolling(time.Second).
			Should(ContainElement(p.member(p.cluster(shard).Members[0].Name).DataDir+"/member/snap/db"), "the search finds what is there")
		p.Expect(p.filesWith(secretValue)).To(BeEmpty())
		return key
	}
	first, identity, backedUp := expectHidden(p, "default"), p.newKey(), p.objects()
	keyring := layout.Dir(p.dir).PKI().Path(credentials.Keyring, credentials.KeyringFile)
	url, firstKeyring := p.backUp(identity, t.TempDir()), p.read(keyring)

	t.Log("a rotation returns once the old key is gone")
	secrets := p.keepSecrets()
	summary := p.run(rotateKey...)
	second := expectHidden(p, "default")
	p.Expect(second).NotTo(Equal(first))
	p.Expect(summary).To(ContainSubstring("every Secret is stored with " + second))
	secrets.check()

	t.Log("one whose supervisor is killed goes on with the next")
	secrets = p.keepSecrets()
	rotation, supervisor := p.begin(p.command(rotateKey...)), p.pids()["supervisor"]
	p.Eventually(func() v1alpha1.EncryptionPhase { return layout.Dir(p.dir).Report().Status.Encryption.Phase }).
		WithPolling(10 * time.Millisecond).Should(Equal(v1alpha1.EncryptionRewrite))
	p.signal(supervisor, syscall.SIGKILL)
	p.Expect(rotation.failure()).To(ContainSubstring("shardplane local up"))
	p.up()
	third := expectHidden(p, "default")
	p.Expect(third).NotTo(BeElementOf(first, second))
	p.Expect(p.status().Encryption.Request).To(HaveField("Phase", v1alpha1.RequestSucceeded))
	secrets.check()

	t.Log("a move carries Secrets as they are stored")
	secrets = p.keepSecrets()
	p.wantShards(shardOf("vault", "", "secrets"))
	p.up()
	p.Expect(expectHidden(p, "vault")).To(Equal(third))
	p.Expect(p.storedSecrets("default")).To(BeEmpty())
	secrets.check()

	t.Log("a backup brings its own key, which the plane drops again")
	p.run(identity.restoreArgs(url)...)
	p.Expect(p.objects()).To(Equal(backedUp))
	p.Expect(expectHidden(p, "vault")).To(Equal(third))

	t.Log("a keyring that is lost, damaged or old is never replaced")
	kept := p.read(keyring)
	p.loseKeys(credentials.Keyring.Name)
	p.Expect(p.upFails()).To(And(ContainSubstring("encryption-keys: it is missing"), ContainSubstring("never replaced")))
	p.expectSecretsRead()
	p.down()
	p.Expect(p.upFails()).To(And(ContainSubstring("encryption-keys: it is missing"), ContainSubstring("never replaced")))
	p.Expect(keyring).NotTo(BeAnExistingFile())
	for why, wrong := range map[string][]byte{"it is not JSON": kept[:len(kept)/2], "it has version 1 of the keys": firstKeyring} {
		p.write(keyring, wrong)
		p.Expect(p.upFails()).To(And(ContainSubstring("encryption-keys: "+why), ContainSubstring("never replaced")))
		p.Expect(p.read(keyring)).To(Equal(wrong))
	}
	p.Expect(p.running()).To(BeEmpty())
	p.write(keyring, kept)
	p.up()
	p.Expect(p.expectOneKey("vault")).To(Equal(third))
	p.down()
	p.Expect(os.RemoveAll(p.dir)).To(Succeed())

	t.Log("a new plane needs nothing but the backup")
	q := planeOf(t)
	q.up(identity.opening(url)...)
	q.Expect(q.objects()).To(Equal(backedUp))
	q.Expect(expectHidden(q, "default")).To(Equal(first))
}

func TestSecretsAreRewrittenAsTheSpecSays(t *testing.T) {
	t.Parallel()
	p := planeOf(t)
	plugin := p.startPlugin()
	p.say("encryption: {type: None}")
	p.up()
	p.add("plain")
	p.Expect(p.api().CoreV1().Secrets(metav1.NamespaceSystem).Create(p.ctx(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "fixed"}, Immutable: new(true), StringData: map[string]string{"a": secretValue + "fixed"},
	}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	p.Expect(p.storedSecrets("default")).To(And(HaveLen(2), HaveEach(ContainSubstring(secretValue))))
	p.Expect(p.fails(rotateKey...)).To(ContainSubstring("Secrets are not encrypted; set spec.encryption.type to Key"))
	secrets := p.keepSecrets()

	p.edit("{type: None}", "{type: Key}")
	p.up()
	first := p.expectOneKey("default")

	withPlugin := fmt.Sprintf("{type: KMS, kms: {name: vault, endpoint: %q}}", plugin.endpoint)
	expectPluginsKey := func() {
		t.Helper()
		p.Expect(p.storedSecrets("default")).To(HaveEach(And(HavePrefix("k8s:enc:kms:v2:vault:"), ContainSubstring(plugin.keyID()), Not(ContainSubstring(secretValue)))))
		p.Expect(p.encryptionFile()).NotTo(ContainSubstring("secretbox"))
		p.expectSecretsRead()
	}
	p.edit("{type: Key}", withPlugin)
	p.up()
	expectPluginsKey()

	t.Log("after a rotation, the plugin can destroy its former key")
	former := plugin.keyID()
	p.Expect(plugin.rotate()).To(Succeed())
	p.run(rotateKey...)
	plugin.destroy(former)
	expectPluginsKey()

	p.edit(withPlugin, "{type: Key}")
	p.up()
	plugin.stop()
	p.Expect(p.expectOneKey("default")).NotTo(Equal(first))
	secrets.check()
}
