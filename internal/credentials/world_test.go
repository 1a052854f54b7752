package credentials_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/keyutil"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
	"github.com/shardplane/shardplane/support/pki"
)

var errCrash = errors.New("crash")

// memory is a Store whose writes can fail, and leave half of an update as a directory's can.
type memory struct {
	items, theirs credentials.Set
	// crash is asked before each write.
	crash func() bool
}

func (m *memory) Get(_ context.Context, item credentials.Item) (credentials.Files, error) {
	return maps.Clone(m.items[item.Name]), nil
}

func (m *memory) Foreign(_ context.Context, item credentials.Item) (credentials.Files, error) {
	return m.theirs[item.Name], nil
}

func (m *memory) Create(_ context.Context, item credentials.Item, files credentials.Files) error {
	if m.crash() {
		return errCrash
	}
	m.items[item.Name] = maps.Clone(files)
	return nil
}

func (m *memory) Update(ctx context.Context, item credentials.Item, files credentials.Files) error {
	m.items[item.Name][item.Files[0]] = files[item.Files[0]]
	return m.Create(ctx, item, files)
}

func (m *memory) Delete(_ context.Context, item credentials.Item) error {
	if m.items[item.Name] != nil && m.crash() {
		return errCrash
	}
	delete(m.items, item.Name)
	return nil
}

// process trusts what it read at its start. Its certificates may be those of any moment since.
type process struct {
	items    []credentials.Item
	since    []credentials.Set
	restarts int
}

// world is a plane whose processes restart one at a time, when their credentials call for it.
type world struct {
	*WithT
	ctx         context.Context
	plane       *plane.Plane
	store       *memory
	now         time.Time
	annotations map[string]string
	state       *credentials.State
	processes   map[string]*process
	verified    map[string]bool
	// beforePass, if set, may do harm. Connections are not checked during an outage, which ends once none lags.
	beforePass func()
	outage     bool
	warnings   []string
}

const dir credentials.Dir = "/"

func newWorld(t *testing.T) *world {
	t.Helper()
	key, err := keyutil.MakeEllipticPrivateKeyPEM() // an RSA key is slow to make
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return &world{
		WithT: NewWithT(t), ctx: t.Context(), now: time.Now(), annotations: map[string]string{}, verified: map[string]bool{},
		plane: testshard.Plane(t, "etcd: {managed: {shards: [{name: events, replicas: 1}]}}"),
		store: &memory{items: credentials.Set{"service-account-key": {"service-account.key": key}}, theirs: credentials.Set{}, crash: func() bool { return false }},
	}
}

func (w *world) sync() (err error) {
	state, err := credentials.Sync(w.ctx, w.store, w.plane, "https://api:6443", w.now)
	if err == nil {
		w.state = state
	}
	return err
}

func (w *world) start() *world {
	w.Expect(w.sync()).To(Succeed())
	w.plane.Record.KeysIssued = true
	w.processes = map[string]*process{}
	for name, items := range map[string][]credentials.Item{
		"etcd-0": dir.Etcd(w.plane.Shards[0]).Items, "etcd-1": dir.Etcd(w.plane.Shards[0]).Items, "events": dir.Etcd(w.plane.Shards[1]).Items,
		"apiserver": dir.APIServer(w.plane).Items, "manager": dir.ControllerManager().Items,
	} {
		w.processes[name] = &process{items: items, since: []credentials.Set{w.state.Set}}
	}
	return w
}

func (w *world) lagging() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(w.processes)) {
		p := w.processes[name]
		if slices.ContainsFunc(p.items, func(i credentials.Item) bool {
			return !reflect.DeepEqual(p.since[0].AtStart(i), w.state.Set.AtStart(i))
		}) {
			names = append(names, name)
		}
	}
	return names
}

func (w *world) observed() credentials.Observation {
	return credentials.Observation{TakenUp: len(w.lagging()) == 0, Published: true}
}

// settle runs passes until one finds nothing to do, and checks every connection after each.
func (w *world) settle() {
	for range 1000 {
		if w.beforePass != nil {
			w.beforePass()
		}
		err := w.sync()
		if errors.Is(err, errCrash) {
			continue
		}
		w.Expect(err).NotTo(HaveOccurred())
		for _, p := range w.processes {
			if !reflect.DeepEqual(p.since[len(p.since)-1], w.state.Set) {
				p.since = append(p.since, w.state.Set)
			}
		}
		if w.outage = w.outage && len(w.lagging()) > 0; !w.outage {
			w.checkConnections()
		}
		trust := record.Trust{Rotations: slices.Clone(w.plane.Record.Trust.Rotations)}
		changes, lagging := w.state.Advance(&trust, w.annotations, w.observed()), w.lagging()
		switch {
		case len(changes) > 0 && !w.store.crash():
			w.plane.Record.Trust = trust
			for _, change := range changes {
				if change.Lost {
					w.warnings = append(w.warnings, change.Message)
				}
			}
		case len(changes) > 0:
		case len(lagging) == 0:
			return
		default:
			p := w.processes[lagging[0]]
			p.since, p.restarts = []credentials.Set{w.state.Set}, p.restarts+1
		}
	}
	w.Expect(errors.New("it never settled")).To(Succeed())
}

func file(set credentials.Set, path string) []byte {
	return set[filepath.Base(filepath.Dir(path))][filepath.Base(path)]
}

func accepts(bundle, cert, key []byte, now time.Time) error {
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), CurrentTime: now, KeyUsages: pair.Leaf.ExtKeyUsage}
	options.Roots.AppendCertsFromPEM(bundle)
	options.Intermediates.AppendCertsFromPEM(cert)
	_, err = pair.Leaf.Verify(options)
	return err
}

func pairIn(item string) etcdcluster.TLSFiles {
	return etcdcluster.TLSFiles{Cert: "/" + item + "/tls.crt", Key: "/" + item + "/tls.key"}
}

func (w *world) checkConnections() {
	main, events, api := dir.Etcd(w.plane.Shards[0]), dir.Etcd(w.plane.Shards[1]), dir.APIServer(w.plane)
	for _, c := range []struct {
		shower  string
		shown   etcdcluster.TLSFiles
		checker string
		bundle  string
	}{
		{"etcd-0", main.Peer, "etcd-1", main.Peer.CA},
		{"etcd-1", main.Peer, "etcd-0", main.Peer.CA},
		{"etcd-0", main.Root, "etcd-1", main.Server.CA},
		{"etcd-1", main.Root, "etcd-0", main.Server.CA},
		{"etcd-0", main.Server, "etcd-1", main.Root.CA},
		{"etcd-0", main.Server, "apiserver", api.Etcd.CA},
		{"events", events.Server, "apiserver", api.Etcd.CA},
		{"apiserver", api.Etcd, "etcd-1", main.Server.CA},
		{"apiserver", api.Etcd, "events", events.Server.CA},
		{"apiserver", api.FrontProxy, "apiserver", api.FrontProxy.CA},
		{"apiserver", api.Serving, "manager", dir.ControllerManager().Trust},
		{"manager", pairIn("kube-controller-manager-kubeconfig"), "apiserver", api.Serving.CA},
		{"manager", pairIn(credentials.Admin.Name), "apiserver", api.Serving.CA},
	} {
		bundle := file(w.processes[c.checker].since[0], c.bundle)
		for _, set := range w.processes[c.shower].since {
			if key := string(bundle) + string(file(set, c.shown.Cert)); !w.verified[key] {
				w.Expect(accepts(bundle, file(set, c.shown.Cert), file(set, c.shown.Key), w.now)).To(Succeed(), "%+v at %+v", c, w.plane.Record.Trust)
				w.verified[key] = true
			}
		}
	}
}

func (w *world) status(name string) v1alpha1.AuthorityStatus {
	all := w.state.Status(w.annotations, w.observed()).Authorities
	return all[slices.IndexFunc(all, func(a v1alpha1.AuthorityStatus) bool { return a.Name == name })]
}

func (w *world) names() (names []string) {
	for _, a := range w.state.Status(nil, w.observed()).Authorities {
		names = append(names, a.Name)
	}
	return names
}

func (w *world) ask(request string, names ...string) {
	for _, name := range names {
		w.annotations[v1alpha1.RotateAnnotation(name)] = request
	}
}

// finish settles, and confirms if it is asked to.
func (w *world) finish() {
	w.settle()
	for range 2 { // the loss of a successor calls for another confirmation
		r := w.status(plane.RootCA).Rotation
		if r == nil {
			break
		}
		w.annotations[v1alpha1.ConfirmRotationAnnotation] = r.Confirmation
		w.settle()
	}
	w.Expect(w.plane.Record.Trust.Rotating()).To(BeFalse())
}

// expectGone checks that no item has anything left of these authorities.
func (w *world) expectGone(before credentials.Set, names ...string) {
	w.Expect(w.store.items).To(HaveLen(len(credentials.Items(w.plane))))
	for _, name := range names {
		old, err := pki.ParseAuthority(pki.KeyPair{Cert: before[name]["ca.crt"], Key: before[name]["ca.key"]})
		w.Expect(err).NotTo(HaveOccurred())
		for item, files := range w.store.items {
			all := fmt.Sprintf("%s", files)
			w.Expect(strings.Contains(all, string(old.Anchor())) || strings.Contains(all, string(before[name]["ca.key"]))).To(BeFalse(), "%s still has the old %s", item, name)
		}
	}
}

func (w *world) restarts() map[string]int {
	counts := map[string]int{}
	for name, p := range w.processes {
		if p.restarts > 0 {
			counts[name] = p.restarts
		}
	}
	return counts
}
