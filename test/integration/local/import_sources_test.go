package local_test

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"

	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/internal/testutil/testpack"
	"github.com/shardplane/shardplane/support/shard"
)

// foreign is the etcd of a cluster whose apiserver has run, and has stopped.
type foreign struct {
	*clientv3.Client
	p       *plane
	dir     string
	objects map[string]types.UID
}

func (p *plane) foreignCluster() foreign {
	f := foreign{p: p}
	endpoint := testenv.Etcd(p.t, func(c *embed.Config) { f.dir = c.Dir })
	config, stop, err := testenv.StartAPIServer(testenv.Options{EtcdURL: endpoint})
	p.Expect(err).NotTo(HaveOccurred())
	p.t.Cleanup(func() { p.Expect(stop()).To(Succeed()) })
	p.addOneOfEach(config, "ours")
	f.objects = p.uids(config)
	p.Expect(stop()).To(Succeed())
	f.Client, err = clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop()})
	p.Expect(err).NotTo(HaveOccurred())
	p.t.Cleanup(func() { _ = f.Close() })
	return f
}

func (f foreign) put(key, value string) {
	f.p.Expect(f.Put(f.p.ctx(), key, value)).Error().NotTo(HaveOccurred())
}

func (f foreign) save() string {
	path := filepath.Join(f.p.t.TempDir(), "snapshot.db")
	f.p.etcdctl(f.Endpoints()[0], "snapshot", "save", path)
	return path
}

// upFrom returns what the user is told meanwhile.
func (p *plane) upFrom(args ...string) string {
	p.t.Helper()
	_, stderr, err := p.try(append(append(upArgs, "--restore"), args...)...)
	p.Expect(err).NotTo(HaveOccurred(), stderr)
	return stderr
}

func TestClustersAreImportedFromWhatPeopleHave(t *testing.T) {
	t.Parallel()
	p := planeOf(t)
	theirs, files := p.foreignCluster(), t.TempDir()
	theirs.put("/openshift.io/routes/a/b", "{}")
	snapshot := p.read(theirs.save())
	db := p.write(filepath.Join(files, "db"), p.read(filepath.Join(theirs.dir, "member", "snap", "db")))

	t.Run("a zip, and then in place a folder and a member's file", func(t *testing.T) {
		p := planeOf(t, leasesShard)
		zipped := p.write(filepath.Join(files, "on-demand.zip"), testpack.Files{"on-demand-node-1": snapshot}.Zip(t))
		p.Expect(p.upFrom(zipped)).To(ContainSubstring(`left behind 1 key outside that prefix: 1 under "/openshift.io"`))
		p.Expect(p.objects()).To(Equal(theirs.objects))

		folder := filepath.Dir(p.write(filepath.Join(files, "backup", "snapshot_2030-01-31_080000.db"), snapshot))
		p.write(filepath.Join(folder, "static_kuberesources_2030-01-31_080000.tar.gz"), testpack.Gzip(t, nil))
		p.Expect(p.fails("restore", "--yes", "--from", db)).To(ContainSubstring("--no-checksum"))
		for _, from := range [][]string{{folder}, {db, "--no-checksum"}} {
			p.add("since")
			p.Expect(p.run(append([]string{"restore", "--yes", "--timeout=3m", "--from"}, from...)...)).To(ContainSubstring("/openshift.io"))
			p.Expect(p.objects()).To(Equal(theirs.objects))
		}
	})

	t.Run("a member's file", func(t *testing.T) {
		p := planeOf(t, leasesShard)
		p.Expect(p.upFails("--no-checksum")).To(ContainSubstring("add --restore FILE"))
		p.Expect(p.upFails("--restore", db)).To(ContainSubstring("--no-checksum"))
		p.Expect(p.upFrom(db, "--no-checksum")).To(ContainSubstring("with no checksum"))
		p.Expect(p.objects()).To(Equal(theirs.objects))
	})
}

func TestAnImportIsRefusedForWhatKeepsTheAPIServerFromStarting(t *testing.T) {
	t.Parallel()
	p := planeOf(t)
	theirs, minor := p.foreignCluster(), int(version.MustParse(testenv.Version()).Minor())
	fatal := map[string]string{
		"/registry/limitranges/a/b":         "junk",
		"/registry/secrets/a/b":             "k8s:enc:aescbc:v1:one:junk",
		"/registry/runtimeclasses/a":        `{"apiVersion": "node.k8s.io/v9", "kind": "RuntimeClass"}`,
		"/registry/ranges/servicenodeports": `{"apiVersion": "v1", "kind": "RangeAllocation", "range": "oops"}`,
	}
	for key, value := range fatal {
		theirs.put(key, value)
	}
	refusal := p.upFails("--restore", theirs.save())
	for key := range fatal {
		p.Expect(refusal).To(ContainSubstring(strconv.Quote(key) + ", the only such key"))
		p.Expect(theirs.Delete(p.ctx(), key)).Error().NotTo(HaveOccurred())
	}

	// The fix works, and damage to every other kind keeps no plane from starting.
	harmless := 0
	for _, kind := range shard.Kinds() {
		if kind.Since <= minor && !restore.Essential(kind.Resource, minor) {
			theirs.put("/registry/"+kind.Prefix+"/elsewhere/a", "junk")
			harmless++
		}
	}
	p.Expect(p.upFrom(theirs.save())).To(ContainSubstring("no apiserver can decode " + strconv.Itoa(harmless) + " objects"))
	p.Expect(p.api().CoreV1().ConfigMaps(namespace).Get(p.ctx(), "ours", metav1.GetOptions{})).To(HaveField("UID", theirs.objects["configmaps/ours"]))
	list := func() error {
		return p.api().AppsV1().RESTClient().Get().Resource("deployments").MaxRetries(0).Do(p.ctx()).Error()
	}
	p.Expect(list()).NotTo(Succeed())
	p.Expect(p.etcd("default").Delete(p.ctx(), "/registry/deployments/elsewhere/a")).To(HaveField("Deleted", int64(1)))
	p.Eventually(list).Should(Succeed())
}

// Whatever a bare apiserver watches, it watches itself.
func TestAnImportKnowsWhatTheAPIServerListsAtItsStart(t *testing.T) {
	t.Parallel()
	g, minor := patient(t), int(version.MustParse(testenv.Version()).Minor())
	config := testenv.APIServer(t, testenv.Options{Flags: []string{
		"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction", "--disable-admission-plugins=",
	}})
	// It watches these two in kube-system alone, and does not wait for them.
	want := sets.New("configmaps", "leases", "apiservices", "customresourcedefinitions")
	for _, kind := range shard.Kinds() {
		if kind.Since <= minor && restore.ListedAtStart(kind.Resource, minor) {
			want.Insert(kind.Resource)
		}
	}
	watch := regexp.MustCompile(`^apiserver_longrunning_requests\{.*[{,]resource="(\w+)".*verb="WATCH"`)
	g.Eventually(func() ([]string, error) {
		metrics, err := kubernetes.NewForConfigOrDie(config).RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
		watched := sets.New[string]()
		for line := range strings.Lines(string(metrics)) {
			if found := watch.FindStringSubmatch(line); found != nil {
				watched.Insert(found[1])
			}
		}
		return sets.List(watched), err
	}).Should(Equal(sets.List(want)))
}
