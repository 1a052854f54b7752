package credentials_test

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

type fixture struct {
	*WithT
	t     *testing.T
	plane *plane.Plane
	dir   credentials.Dir
	first credentials.Set
}

func issued(t *testing.T) fixture {
	t.Helper()
	f := fixture{WithT: NewWithT(t), t: t, dir: credentials.Dir(t.TempDir())}
	f.plane = testshard.Plane(t, "etcd: {managed: {shards: [{name: events, replicas: 1}]}}")
	var err error
	f.first, err = f.ensure(time.Now())
	f.Expect(err).NotTo(HaveOccurred())
	f.plane.Record.KeysIssued = true
	return f
}

func (f fixture) ensure(now time.Time) (credentials.Set, error) {
	return credentials.Ensure(f.t.Context(), f.dir, f.plane, "https://api:6443", now)
}

// changed names the items that differ from those first issued.
func (f fixture) changed(now time.Time) (names []string) {
	set, err := f.ensure(now)
	f.Expect(err).NotTo(HaveOccurred())
	for name, files := range set {
		if same, _ := Equal(f.first[name]).Match(files); !same {
			names = append(names, name)
		}
	}
	return names
}

func TestSettledCredentialsStay(t *testing.T) {
	f := issued(t)
	f.Expect(f.first).To(HaveLen(len(credentials.Items(f.plane))))
	slices.Reverse(f.plane.Shards)
	f.Expect(f.changed(time.Now().AddDate(0, 6, 0))).To(BeEmpty())
}

func TestExpiredLeavesAreRenewedUnderTheSameAuthorities(t *testing.T) {
	f := issued(t)
	var leaves []string
	for name := range f.first {
		if strings.HasSuffix(name, "-tls") || strings.HasSuffix(name, "-kubeconfig") {
			leaves = append(leaves, name)
		}
	}
	f.Expect(f.changed(time.Now().AddDate(2, 0, 0))).To(ConsistOf(leaves))
}

func TestDamagedLeafAndBundleAreMended(t *testing.T) {
	f := issued(t)
	files := f.dir.Etcd(f.plane.Shards[1])
	f.Expect(os.WriteFile(files.Peer.Key, []byte("half"), 0o600)).To(Succeed())
	f.Expect(os.Remove(files.Peer.CA)).To(Succeed())
	f.Expect(f.changed(time.Now())).To(ConsistOf("etcd-events-peer-tls"))
	f.Expect(files.Peer.ClientTLS()).Error().NotTo(HaveOccurred())
}

func TestDamagedKeyMaterialIsNotOverwritten(t *testing.T) {
	for _, name := range []string{"root-ca", "service-account-key", "etcd-events-peer-signer"} {
		f := issued(t)
		item := credentials.Items(f.plane)[slices.IndexFunc(credentials.Items(f.plane), func(i credentials.Item) bool { return i.Name == name })]
		path := f.dir.Path(item, item.Files[0])
		f.Expect(os.WriteFile(path, []byte("damaged"), 0o600)).To(Succeed())
		f.Expect(f.ensure(time.Now())).Error().To(And(BeAssignableToTypeOf(&credentials.LostError{}), MatchError(ContainSubstring(name))))
		f.Expect(os.ReadFile(path)).To(BeEquivalentTo("damaged"))
	}
}

func TestCreateNeverOverwrites(t *testing.T) {
	f := issued(t)
	f.Expect(f.dir.Create(t.Context(), credentials.Admin, credentials.Files{"tls.crt": nil})).NotTo(Succeed())
	f.Expect(f.dir.Get(t.Context(), credentials.Admin)).To(Equal(f.first[credentials.Admin.Name]))
}

func TestEachPortTrustsOnlyItsOwnClients(t *testing.T) {
	f := issued(t)
	main, events := f.dir.Etcd(f.plane.Shards[0]), f.dir.Etcd(f.plane.Shards[1])
	scraper := credentials.Item{Name: "etcd-metrics-client-tls"}
	clients := map[string]etcdcluster.TLSFiles{
		"apiserver": f.dir.APIServer(f.plane).Etcd, "root": events.Root, "own peer": events.Peer, "other peer": main.Peer, "server": events.Server,
		"scraper": {Cert: f.dir.Path(scraper, "etcd-client.crt"), Key: f.dir.Path(scraper, "etcd-client.key")},
		"admin":   {Cert: f.dir.Path(credentials.Admin, "tls.crt"), Key: f.dir.Path(credentials.Admin, "tls.key")},
	}
	admitted := func(port etcdcluster.TLSFiles) (names []string) {
		trust, err := port.ClientTLS()
		f.Expect(err).NotTo(HaveOccurred())
		for name, c := range clients {
			pair, err := tls.LoadX509KeyPair(c.Cert, c.Key)
			f.Expect(err).NotTo(HaveOccurred())
			if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: trust.RootCAs, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}); err == nil {
				names = append(names, name)
			}
		}
		return names
	}
	f.Expect(admitted(events.Server)).To(ConsistOf("apiserver", "root"))
	f.Expect(admitted(events.Peer)).To(ConsistOf("own peer"))
	f.Expect(admitted(events.Metrics)).To(ConsistOf("scraper"))
}
