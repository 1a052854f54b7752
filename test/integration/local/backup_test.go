package local_test

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"io"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	. "github.com/onsi/gomega"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/test/internal/tenant"
)

// addOneOfEach creates an object of each of someKinds with that name, and returns their revisions.
func (p *plane) addOneOfEach(config *rest.Config, name string) map[string]int64 {
	p.t.Helper()
	api, meta, create := kubernetes.NewForConfigOrDie(config), metav1.ObjectMeta{Name: name}, metav1.CreateOptions{}
	revision := func(o metav1.Object, err error) int64 {
		p.t.Helper()
		p.Expect(err).NotTo(HaveOccurred())
		return p.number(o.GetResourceVersion())
	}
	return map[string]int64{
		configMaps.Resource: revision(api.CoreV1().ConfigMaps(namespace).Create(p.ctx(), configMap(name), create)),
		secrets.Resource:    revision(api.CoreV1().Secrets(namespace).Create(p.ctx(), &corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"a": secretValue + name}}, create)),
		events.Resource:     revision(api.CoreV1().Events(namespace).Create(p.ctx(), tenant.Event(name), create)),
		leases.Resource:     revision(api.CoordinationV1().Leases(namespace).Create(p.ctx(), &coordinationv1.Lease{ObjectMeta: meta}, create)),
	}
}

func (p *plane) add(name string) map[string]int64 {
	p.t.Helper()
	return p.addOneOfEach(p.config(), name)
}

func (p *plane) number(resourceVersion string) int64 {
	p.t.Helper()
	n, err := strconv.ParseInt(resourceVersion, 10, 64)
	p.Expect(err).NotTo(HaveOccurred())
	return n
}

// stored reads the objects below a prefix behind the product's back.
func (p *plane) stored(s3 *testenv.S3Server, prefix string) map[string][]byte {
	p.t.Helper()
	found := map[string][]byte{}
	for o := range s3.Client.Client.ListObjects(p.ctx(), s3.Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		p.Expect(o.Err).NotTo(HaveOccurred())
		body, _, _, err := s3.Client.GetObject(p.ctx(), s3.Bucket, o.Key, minio.GetObjectOptions{})
		p.Expect(err).NotTo(HaveOccurred())
		found[o.Key], err = io.ReadAll(body)
		p.Expect(err).NotTo(HaveOccurred())
		p.Expect(body.Close()).To(Succeed())
	}
	return found
}

func (p *plane) expectObjects(want map[string]types.UID) {
	p.t.Helper()
	p.Expect(want).NotTo(BeEmpty())
	have := p.objects()
	for name, uid := range want {
		p.Expect(have[name]).To(Equal(uid), name)
	}
}

func TestABackupUnderWritesOutlivesItsPlane(t *testing.T) {
	t.Parallel()
	s3 := testenv.S3(t, testenv.S3Options{TLS: true})
	p := planeOf(t, shardOf("events", "", "events"), leasesShard, shardOf("scratch", inMemory, "limitranges"))
	p.env = s3.Env()
	p.say("issuerURL: https://issuer.test")
	p.edit("10.96.0.0/16", "10.77.0.0/16")
	p.up()
	key, hidden := p.newKey(), strings.ToLower(rand.Text())
	admin, token := p.config(), p.token(p.config())
	adminName, signingKey := p.whoIs(admin), p.read(filepath.Join(p.dir, "pki", "service-account-key", "service-account.key"))
	p.add(hidden)
	p.Expect(p.api().CoreV1().LimitRanges(namespace).Create(p.ctx(), &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: "fleeting"}}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	lease := p.keysWith("events", hidden)["/registry/events/default/"+hidden]
	p.Expect(lease).NotTo(BeZero())

	var plain, rotating string
	acknowledged := p.objects()
	if !p.step("back up under writes", func(p *plane) {
		p.Expect(s3.Client.Client.PutObject(p.ctx(), s3.Bucket, "probe", strings.NewReader("x"), 1, minio.PutObjectOptions{})).Error().NotTo(HaveOccurred())
		writers := p.startWriters()
		var names []string
		for i, kind := range []string{"configmaps/", "events/", "leases/"} {
			for _, name := range writers[i].acknowledged() {
				names = append(names, kind+name)
			}
		}
		plain = p.backUp(key, s3.URL("plain"))
		writers.check("the backup")
		all := p.objects()
		for _, name := range names {
			acknowledged[name] = all[name]
		}
	}) {
		return
	}
	p.run("rotate", "--authority", "root-ca")
	rotating = p.backUp(key, s3.URL("rotating"), "--include-memory")
	adminOfBoth := p.config()
	p.down()
	p.Expect(os.RemoveAll(p.dir)).To(Succeed())

	p.step("the parts are sealed etcd snapshots", func(p *plane) {
		secret := [][]byte{[]byte(hidden), []byte(base64.StdEncoding.EncodeToString(signingKey))}
		opened := map[string][]byte{}
		for name, data := range p.stored(s3, "plain/") {
			for _, text := range append(secret, []byte("PRIVATE KEY")) {
				p.Expect(bytes.Contains(data, text)).To(BeFalse(), name)
			}
			if name = path.Base(name); name != archive.ManifestName {
				opened[strings.TrimSuffix(name, ".zst.age")] = p.unseal(data, key)
			}
		}
		p.Expect(len(opened)).To(Equal(6), "the keys, the spec and the four shards")
		p.Expect(bytes.Contains(opened["shard-default.db"], secret[0]) && bytes.Contains(opened["keys.json"], secret[1])).To(BeTrue())
		p.Expect(bytes.Contains(opened["shard-default.db"], []byte(secretValue))).To(BeFalse(), "Secrets stay encrypted within")
		for _, name := range []string{"shard-default.db", "shard-events.db", "shard-leases.db"} {
			dir, etcdutl := p.t.TempDir(), snapshot.NewV3(zap.NewNop())
			file := p.write(filepath.Join(dir, name), opened[name])
			p.Expect(etcdutl.Status(file)).To(HaveField("TotalKey", BeNumerically(">", 2)))
			p.Expect(etcdutl.Restore(snapshot.RestoreConfig{
				SnapshotPath: file, OutputDataDir: filepath.Join(dir, "data"), Name: "a", PeerURLs: []string{"http://127.0.0.1:2380"}, InitialCluster: "a=http://127.0.0.1:2380",
			})).To(Succeed())
		}
	})

	t.Run("into another layout", func(t *testing.T) {
		q := planeOf(t, shardOf("split", "", "secrets"), shardOf("merged", inMemory, "events", "configmaps"))
		q.env = s3.Env()
		q.up(key.opening(plain)...)
		q.expectObjects(acknowledged)
		q.expectHomes(map[string]string{"secrets": "split", "events": "merged", "configmaps": "merged", "leases": "default", "limitranges": "default"})
		q.Expect(q.status().Restore.Message).NotTo(ContainSubstring("has no"))
		q.Expect(q.whoIs(admin)).To(Equal(adminName))
		q.Expect(q.whoIs(token)).To(Equal(robot))
		q.Expect(q.newAddress()).To(HavePrefix("10.77."))
		q.Expect(q.keysWith("merged", hidden)).To(HaveKeyWithValue("/registry/events/default/"+hidden, lease))
		q.Expect(q.etcd("merged").TimeToLive(q.ctx(), lease)).To(HaveField("TTL", BeNumerically("~", 3600, 1200)))

		t.Log("it is never restored again")
		q.add("since")
		q.Expect(q.api().CoreV1().Secrets(namespace).Delete(q.ctx(), hidden, metav1.DeleteOptions{})).To(Succeed())
		before := q.condition()
		_, notes, err := q.try(append(upArgs, key.opening(plain)...)...)
		q.Expect(err).NotTo(HaveOccurred(), notes)
		q.Expect(notes).To(ContainSubstring("is not restored again"))
		q.Expect(q.upFails(key.opening(rotating)...)).To(ContainSubstring("holds a plane that has data"))
		q.Expect(q.condition()).To(Equal(before))
		q.down()
		q.up(key.opening(plain)...)
		q.Expect(q.objects()).To(And(HaveKey("secrets/since"), Not(HaveKey("secrets/"+hidden)), Not(HaveKey("configmaps/"+hidden))))
		q.Expect(q.whoIs(token)).To(Equal(robot))
	})

	t.Run("interrupted and in mid-rotation", func(t *testing.T) {
		q := planeOf(t)
		q.env = s3.Env()
		q.killAll(q.upUntil(q.arm("restore-ending", q.withFailpoints()), key.opening(rotating)...))
		q.Expect(q.upFails()).To(ContainSubstring("it is encrypted; give the age identity"), "it must not start on what the first attempt left")
		q.up("--identity", key.file)
		q.expectObjects(acknowledged)
		q.expectHomes(map[string]string{"limitranges": "default"})
		q.Expect([]string{q.whoIs(admin), q.whoIs(adminOfBoth), q.whoIs(token)}).To(Equal([]string{adminName, adminName, robot}))
		q.Expect(q.status().Certificates.Authorities).To(ContainElement(And(
			HaveField("Name", "root-ca"), HaveField("Rotation", HaveValue(HaveField("Phase", v1alpha1.RotationAwaitingConfirmation))),
		)))
		q.Expect(q.run("rotate", "--confirm")).To(HavePrefix("root-ca: now "))
		q.Expect(q.whoIs(adminOfBoth)).To(Equal(adminName))
	})
}
