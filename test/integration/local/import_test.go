package local_test

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"

	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/support/pki"
)

// etcdctl runs the real one, which make builds if need be.
func (p *plane) etcdctl(endpoint string, args ...string) {
	p.t.Helper()
	built, err := exec.Command("make", "--silent", "--no-print-directory", "-C", "../../..", "etcdctl").Output()
	p.Expect(err).NotTo(HaveOccurred(), "make etcdctl")
	lines := strings.Split(strings.TrimSpace(string(built)), "\n")
	out, err := exec.Command(lines[len(lines)-1], append([]string{"--endpoints", endpoint, "--command-timeout=1m", "--dial-timeout=1m"}, args...)...).CombinedOutput()
	p.Expect(err).NotTo(HaveOccurred(), "%s", out)
}

func (p *plane) restoreSnapshotURL(url string) {
	p.edit("      storage:\n", fmt.Sprintf("      storage:\n        restoreSnapshotURL: [%q]\n", url))
}

func TestClustersAreImportedFromPlainSnapshots(t *testing.T) {
	t.Parallel()
	s3, etcd, p, files := testenv.S3(t, testenv.S3Options{}), testenv.Etcd(t), planeOf(t), t.TempDir()
	file := func(name string, data []byte) string { return p.write(filepath.Join(files, name), data) }
	ca, err := pki.NewAuthority("their-ca", time.Now())
	p.Expect(err).NotTo(HaveOccurred())
	authority, err := pki.ParseAuthority(ca)
	p.Expect(err).NotTo(HaveOccurred())
	worker, err := authority.Issue(pki.Request{CommonName: "system:node:one", Client: true}, time.Now())
	p.Expect(err).NotTo(HaveOccurred())
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	p.Expect(err).NotTo(HaveOccurred())

	theirs, stop, err := testenv.StartAPIServer(testenv.Options{EtcdURL: etcd, Flags: []string{
		"--etcd-prefix=/tenant", "--service-cluster-ip-range=10.55.0.0/16", "--service-account-issuer=https://theirs.test", "--client-ca-file=" + file("ca.crt", ca.Cert),
		"--service-account-key-file=" + file("sa.key", signingKey), "--service-account-signing-key-file=" + file("sa.key", signingKey),
	}})
	p.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { p.Expect(stop()).To(Succeed()) })
	p.addOneOfEach(theirs, "ours")
	objects, token := p.uids(theirs), p.token(theirs)
	token.CAData = ca.Cert
	p.Expect(stop()).To(Succeed())
	alone, shared := filepath.Join(files, "alone.db"), filepath.Join(files, "shared.db")
	p.etcdctl(etcd, "snapshot", "save", alone)

	// The neighbour's prefix begins with the first one's, and it encrypts its Secrets.
	encryption := `{apiVersion: apiserver.config.k8s.io/v1, kind: EncryptionConfiguration, resources: [{resources: [secrets], providers: [{aescbc: {keys: [{name: one, secret: "%s"}]}}]}]}`
	encryption = fmt.Sprintf("---\n"+encryption, base64.StdEncoding.EncodeToString([]byte(rand.Text()[:16])))
	neighbour, stop, err := testenv.StartAPIServer(testenv.Options{EtcdURL: etcd, Flags: []string{
		"--etcd-prefix=/tenant-two",
		"--encryption-provider-config=" + file("encryption.yaml", []byte(encryption)),
	}})
	p.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { p.Expect(stop()).To(Succeed()) })
	private := strings.ToLower(rand.Text())
	p.addOneOfEach(neighbour, private)
	neighbours := p.uids(neighbour)
	p.Expect(stop()).To(Succeed())
	for _, command := range []string{"user add root:secret", "user grant-role root root", "user add tenant-two:secret", "role add tenant-two", "role grant-permission tenant-two --prefix readwrite /tenant-two/", "user grant-role tenant-two tenant-two", "auth enable"} {
		p.etcdctl(etcd, strings.Fields(command)...)
	}
	p.etcdctl(etcd, "--user", "root:secret", "snapshot", "save", shared)

	t.Run("from a file, with its own keys", func(t *testing.T) {
		p := planeOf(t, shardOf("events", inMemory, "events"), leasesShard)
		for name, data := range map[string][]byte{"ca/tls.crt": ca.Cert, "ca/tls.key": ca.Key, "sa/sa.key": signingKey} {
			p.write(filepath.Join(p.dir, "secrets", name), data)
		}
		p.say("certificates: {authorities: [{name: root-ca, secretName: ca}], serviceAccountKey: {name: sa, key: sa.key}}")
		p.say("issuerURL: https://theirs.test")
		p.up("--restore", alone)
		p.Expect(p.objects()).To(Equal(objects))
		p.expectHomes(map[string]string{"events": "events", "leases": "leases", "secrets": "default", "configmaps": "default"})
		p.Expect(p.keysWith("default", "/secrets/default/")).To(HaveKey("/tenant/secrets/default/ours"))
		p.expectOneKey("default")
		p.Expect(p.newAddress()).To(HavePrefix("10.55."))
		p.Expect(p.whoIs(token)).To(Equal(robot))
		p.Expect(p.whoIs(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: ca.Cert, CertData: worker.Cert, KeyData: worker.Key}})).To(Equal("system:node:one"))
	})

	t.Run("one tenant of two, over https", func(t *testing.T) {
		p := planeOf(t, leasesShard)
		var requests atomic.Int64
		web := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1); r.URL.Path != "/shared.db" || r.URL.RawQuery != "signature=hush" {
				http.NotFound(w, r)
				return
			}
			http.ServeFile(w, r, shared)
		}))
		t.Cleanup(web.Close)
		p.restoreSnapshotURL(web.URL + "/shared.db?signature=hush")
		p.Expect(p.upFails()).To(And(ContainSubstring("AWS_CA_BUNDLE"), Not(ContainSubstring("hush"))))
		p.env = []string{"AWS_CA_BUNDLE=" + file("web.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}))}
		p.Expect(p.upFails()).To(ContainSubstring(`set spec.etcd.keyPrefix to one of ["/tenant" "/tenant-two"]`))
		p.edit("  etcd:\n", "  etcd:\n    keyPrefix: /tenant-two\n")
		p.Expect(p.upFails()).To(MatchRegexp(`"/tenant-two/secrets/.*", .* is encrypted at rest; .*spec.encryption.formerConfiguration`))
		p.edit("/tenant-two", "/tenant")
		p.up()
		p.Expect(p.objects()).To(Equal(objects))
		p.Expect(p.text()).NotTo(ContainSubstring("hush"))
		p.add("since")
		changed, asked := p.objects(), requests.Load()
		p.down()

		holders := map[string]int{}
		for _, root := range []string{p.dir, shared} {
			p.eachFile(root, func(path string, data []byte) {
				for _, text := range []string{private, "tenant-two", "value-of-ours"} {
					if bytes.Contains(data, []byte(text)) {
						holders[text]++
						p.Expect(text == "value-of-ours" || path == shared).To(BeTrue(), "%s holds %s", path, text)
					}
				}
			})
		}
		p.Expect(holders).To(And(HaveLen(3), HaveKeyWithValue("value-of-ours", BeNumerically(">", 1))), "the search finds what is there")

		p.up()
		p.Expect(p.objects()).To(Equal(changed))
		p.Expect(requests.Load()).To(Equal(asked), "a restart imports nothing")
	})

	t.Run("with the keys of its Secrets", func(t *testing.T) {
		p := planeOf(t)
		p.edit("  etcd:\n", "  etcd:\n    keyPrefix: /tenant-two\n")
		p.say("encryption: {formerConfiguration: {name: theirs, key: file}}")
		p.Expect(p.upFails("--restore", shared)).To(ContainSubstring("Secret theirs: it does not exist"))
		wrong := regexp.MustCompile(`secret: ".*"`).ReplaceAllString(encryption, `secret: "AAAAAAAAAAAAAAAAAAAAAA=="`)
		p.write(filepath.Join(p.dir, "secrets", "theirs", "file"), []byte(wrong))
		p.Expect(p.upFails("--restore", shared)).To(ContainSubstring(`is encrypted with "aescbc:v1:one", and no key`))
		former := p.write(filepath.Join(p.dir, "secrets", "theirs", "file"), []byte(encryption))
		p.up("--restore", shared)
		p.Expect(p.objects()).To(Equal(neighbours))
		p.expectOneKey("default")
		p.Expect(os.Remove(former)).To(Succeed())
		p.Expect(p.restartedBy()).To(BeEmpty(), "the file has done its work")
	})

	t.Run("from S3, with a Secret", func(t *testing.T) {
		p := planeOf(t, shardOf("vault", "", "secrets"))
		p.Expect(s3.Client.FPutObject(p.ctx(), s3.Bucket, "theirs/alone.db", alone, minio.PutObjectOptions{})).Error().NotTo(HaveOccurred())
		for name, data := range s3.SecretData() {
			p.write(filepath.Join(p.dir, "secrets", "s3", name), data)
		}
		p.say("restore: {secretName: s3}")
		p.restoreSnapshotURL(s3.URL("theirs/alone.db"))
		p.up()
		p.Expect(p.objects()).To(Equal(objects))
		p.expectHomes(map[string]string{"secrets": "vault", "leases": "default"})
	})
}
