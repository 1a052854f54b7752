package local_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/test/internal/seed"
)

const (
	leasesShard = "{name: leases, replicas: 1, resources: [{apiGroup: coordination.k8s.io, resource: leases}]}"
	inMemory    = "storage: {type: EmptyDir, allowDataLoss: true}"
)

// planeOf is newPlane with other shards.
func planeOf(t *testing.T, shards ...string) *plane {
	p := newPlane(t)
	p.wantShards(shards...)
	return p
}

// say adds a field to the top of the spec.
func (p *plane) say(field string) { p.edit("\nspec:\n", "\nspec:\n  "+field+"\n") }

// step is a subtest on the same plane. Writers that it starts end with it.
func (p *plane) step(name string, do func(*plane)) bool {
	return p.t.Run(name, func(t *testing.T) {
		inner := *p
		inner.t, inner.WithT = t, patient(t)
		do(&inner)
		p.spec = inner.spec
	})
}

// withFailpoints returns the directory for arm.
func (p *plane) withFailpoints() string {
	dir := p.t.TempDir()
	p.env = append(p.env, "SHARDPLANE_FAILPOINTS="+dir)
	return dir
}

func (p *plane) write(path string, data []byte) string {
	p.t.Helper()
	p.Expect(os.MkdirAll(filepath.Dir(path), 0o700)).To(Succeed())
	p.Expect(os.WriteFile(path, data, 0o600)).To(Succeed())
	return path
}

// ageKey is an identity, and a file that holds it.
type ageKey struct {
	*age.X25519Identity
	file string
}

func (p *plane) newKey() ageKey {
	identity, err := age.GenerateX25519Identity()
	p.Expect(err).NotTo(HaveOccurred())
	return ageKey{identity, p.write(filepath.Join(p.t.TempDir(), "key.txt"), []byte(identity.String()+"\n"))}
}

func (k ageKey) backupArgs(to string, more ...string) []string {
	return append([]string{"backup", "create", "--timeout=3m", "--to", to, "--recipient", k.Recipient().String()}, more...)
}

func (k ageKey) restoreArgs(url string) []string {
	return []string{"restore", "--timeout=3m", "--from", url, "--identity", k.file, "--yes"}
}

// opening returns the flags with which `up` starts from a backup.
func (k ageKey) opening(url string) []string { return []string{"--restore", url, "--identity", k.file} }

// backUp returns the backup's URL.
func (p *plane) backUp(key ageKey, to string, more ...string) string {
	p.t.Helper()
	return strings.TrimSpace(p.run(key.backupArgs(to, more...)...))
}

// unseal opens a part as the age and zstd programs would.
func (p *plane) unseal(part []byte, key ageKey) []byte {
	p.t.Helper()
	decrypted, err := age.Decrypt(bytes.NewReader(part), key)
	p.Expect(err).NotTo(HaveOccurred())
	unpacked, err := zstd.NewReader(decrypted)
	p.Expect(err).NotTo(HaveOccurred())
	defer unpacked.Close()
	contents, err := io.ReadAll(unpacked)
	p.Expect(err).NotTo(HaveOccurred())
	return contents
}

// untargeted is a command that takes no --dir.
func (p *plane) untargeted(args ...string) *exec.Cmd {
	cmd := p.command(args...)
	cmd.Args = cmd.Args[:len(args)+1]
	return cmd
}

// job is a command that has begun.
type job struct {
	p              *plane
	cmd            *exec.Cmd
	stdout, stderr *gbytes.Buffer
}

func (p *plane) begin(cmd *exec.Cmd) job {
	p.t.Helper()
	j := job{p, cmd, gbytes.NewBuffer(), gbytes.NewBuffer()}
	cmd.Stdout, cmd.Stderr = j.stdout, j.stderr
	p.Expect(cmd.Start()).To(Succeed())
	p.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return j
}

func (j job) result() string {
	j.p.t.Helper()
	err := j.cmd.Wait()
	j.p.Expect(err).NotTo(HaveOccurred(), "%s", j.stderr.Contents())
	return strings.TrimSpace(string(j.stdout.Contents()))
}

// failure returns the error that the user sees.
func (j job) failure() string {
	j.p.t.Helper()
	err := j.cmd.Wait()
	j.p.Expect(err).To(MatchError("exit status 1"), "%s", j.stderr.Contents())
	j.p.Expect(j.stdout.Contents()).To(BeEmpty())
	_, message, _ := strings.Cut(string(j.stderr.Contents()), "error: ")
	j.p.Expect(message).NotTo(ContainSubstring("--timeout"), "the failure should be seen, not waited out")
	j.p.t.Log(message)
	return message
}

func (p *plane) fails(args ...string) string {
	p.t.Helper()
	return p.begin(p.command(args...)).failure()
}

var (
	configMaps = corev1.SchemeGroupVersion.WithResource("configmaps")
	secrets    = corev1.SchemeGroupVersion.WithResource("secrets")
	events     = corev1.SchemeGroupVersion.WithResource("events")
	leases     = schema.GroupVersionResource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}
	someKinds  = []schema.GroupVersionResource{configMaps, secrets, events, leases}
)

// uids has the objects of someKinds in the namespace, by KIND/NAME, but for those that controllers make.
func (p *plane) uids(config *rest.Config) map[string]types.UID {
	p.t.Helper()
	found := map[string]types.UID{}
	for _, kind := range someKinds {
		list, err := metadata.NewForConfigOrDie(config).Resource(kind).Namespace(namespace).List(p.ctx(), metav1.ListOptions{})
		p.Expect(err).NotTo(HaveOccurred())
		for _, o := range list.Items {
			if o.Name != "kube-root-ca.crt" && !strings.Contains(o.Name, ".") {
				found[kind.Resource+"/"+o.Name] = o.UID
			}
		}
	}
	return found
}

func (p *plane) objects() map[string]types.UID {
	p.t.Helper()
	return p.uids(p.config())
}

// expectHomes fails unless each kind is in its shard, and in no other.
func (p *plane) expectHomes(homes map[string]string) {
	p.t.Helper()
	for _, s := range p.layout().ShardNames() {
		keys := p.keysWith(s, "/"+namespace+"/")
		for kind, home := range homes {
			if has := HaveKey(ContainSubstring("/" + kind + "/" + namespace + "/")); s == home {
				p.Expect(keys).To(has, "shard "+s)
			} else {
				p.Expect(keys).NotTo(has, "shard "+s)
			}
		}
	}
}

// token returns the configuration of a new service account.
func (p *plane) token(admin *rest.Config) *rest.Config {
	p.t.Helper()
	accounts := kubernetes.NewForConfigOrDie(admin).CoreV1().ServiceAccounts(namespace)
	p.Expect(accounts.Create(p.ctx(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "robot"}}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	token, err := accounts.CreateToken(p.ctx(), "robot", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	p.Expect(err).NotTo(HaveOccurred())
	config := rest.AnonymousClientConfig(admin)
	config.BearerToken = token.Status.Token
	return config
}

const robot = "system:serviceaccount:default:robot"

// whoIs asks this plane, with the trust and the credentials that a client had for another.
func (p *plane) whoIs(old *rest.Config) string {
	p.t.Helper()
	config := rest.CopyConfig(old)
	config.Host = p.config().Host
	review, err := kubernetes.NewForConfigOrDie(config).AuthenticationV1().SelfSubjectReviews().Create(p.ctx(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	p.Expect(err).NotTo(HaveOccurred())
	return review.Status.UserInfo.Username
}

// newAddress returns the one that a new Service gets.
func (p *plane) newAddress() string {
	p.t.Helper()
	service, err := p.api().CoreV1().Services(namespace).Create(p.ctx(), nodePortService("new", 0), metav1.CreateOptions{})
	p.Expect(err).NotTo(HaveOccurred())
	return service.Spec.ClusterIP
}

// seed writes that many MiB of ConfigMaps, which compress by half, into the default shard.
func (p *plane) seed(mebibytes int) seed.ConfigMaps {
	p.t.Helper()
	set := seed.ConfigMaps{Namespace: metav1.NamespacePublic, Count: 8 * mebibytes, Size: 128 << 10}
	p.Expect(set.Write(p.ctx(), p.etcd("default").ActiveConnection(), p.layout().Record.KeyPrefix)).To(Succeed())
	return set
}

// eachFile passes over what vanishes meanwhile.
func (p *plane) eachFile(root string, visit func(path string, data []byte)) {
	p.t.Helper()
	p.Expect(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var data []byte
			if data, err = os.ReadFile(path); err == nil {
				visit(path, data)
			}
		}
		if os.IsNotExist(err) {
			return nil
		}
		return err
	})).To(Succeed())
}

func (p *plane) digests(roots ...string) map[string]string {
	p.t.Helper()
	found := map[string]string{}
	for _, root := range roots {
		p.eachFile(root, func(path string, data []byte) { found[path] = fmt.Sprintf("%x", sha256.Sum256(data)) })
	}
	return found
}

// condition is all of a running plane that does not change by itself, as its members' files do.
type condition struct {
	Files      map[string]string
	Pids       map[string]int
	Identities map[string]string
	Objects    map[string]types.UID
}

func (p *plane) condition() condition {
	p.t.Helper()
	roots := []string{layout.Dir(p.dir).Seeds("")}
	for _, name := range []string{"record.json", "spec.json", "ports.json", "kubeconfig", "pki"} {
		roots = append(roots, filepath.Join(p.dir, name))
	}
	c := condition{Files: p.digests(roots...), Pids: p.pids(), Objects: p.objects(), Identities: map[string]string{}}
	for _, s := range p.layout().ShardNames() {
		c.Identities[s] = incarnationOf(p.cluster(s).Observe(p.ctx()))
	}
	return c
}

func incarnationOf(state etcdcluster.State) string { return state.Identity().Incarnation.Token }

// forge changes the manifest in a backup's folder, and gives it a valid checksum.
func (p *plane) forge(folder string, change func(*archive.Manifest)) {
	p.t.Helper()
	path := filepath.Join(folder, archive.ManifestName)
	m, err := archive.Decode(p.read(path))
	p.Expect(err).NotTo(HaveOccurred())
	change(m)
	data, err := m.Encode()
	p.Expect(err).NotTo(HaveOccurred())
	p.write(path, data)
}
