package layout

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/apiserver/kubeflags"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// Programs are the Kubernetes programs of a local plane, in the order in which they start. One of
// each runs, under the program's name.
var Programs = []string{kubebin.APIServer, kubebin.ControllerManager, kubebin.Scheduler}

// Plane is a plane together with its place on this machine.
type Plane struct {
	*plane.Plane
	Dir   Dir
	Ports Ports
	// Generation counts the specs that the directory has accepted.
	Generation int64
	// aside is true for the view that Other returns.
	aside bool
}

// Load reads the plane as the directory describes it now.
func (d Dir) Load() (*Plane, error) {
	rec, err := d.Record()
	if err != nil {
		return nil, err
	}
	hcp, err := d.Spec()
	if err != nil {
		return nil, err
	}
	resolved, errs := d.Resolve(hcp, rec)
	if len(errs) > 0 {
		return nil, fmt.Errorf("%s does not fit the plane's data: %w; run %s with the plane's own spec",
			d.SpecPath(), errs.ToAggregate(), d.Target().Command("local up", "-f", "FILE"))
	}
	ports, err := d.ports()
	return &Plane{Plane: resolved, Dir: d, Ports: ports, Generation: hcp.Generation}, err
}

// Resolve is plane.Resolve for a plane in this directory.
func (d Dir) Resolve(hcp *v1alpha1.HostedControlPlane, rec *record.Record) (*plane.Plane, field.ErrorList) {
	resolved, errs := plane.Resolve(hcp, rec)
	if resolved != nil {
		resolved.Local, resolved.Target = true, d.Target()
	}
	return resolved, errs
}

// URLAt is that of a port of the plane's.
func URLAt(port int) string { return "https://" + address(port) }

// URL is where one of the Programs serves.
func (p *Plane) URL(program string) string {
	if program == kubebin.APIServer && p.aside {
		return URLAt(p.Port(program))
	}
	return p.Ports.url(program)
}

// Addresses says where workers reach the API. It listens on loopback only, so any other address is
// that of a tunnel or proxy of the user's.
func (p *Plane) Addresses() record.Addresses {
	e := p.Exposure()
	port := cmp.Or(int(e.Port), p.Ports[kubebin.APIServer])
	return record.Addresses{Exposed: true, API: net.JoinHostPort(cmp.Or(e.Host, loopback), strconv.Itoa(port))}
}

// Other returns the plane as it is on the other side of a move's commit. Its apiserver gets no traffic.
func (p *Plane) Other() *Plane {
	return &Plane{Plane: p.Plane.Other(), Dir: p.Dir, Ports: p.Ports, Generation: p.Generation, aside: !p.aside}
}

// Port is the one that one of the Programs binds.
func (p *Plane) Port(program string) int {
	if program == kubebin.APIServer && p.Fronted() {
		return p.Ports[backendPort(p.Record.ServerSet())]
	}
	return p.Ports[program]
}

// Flags returns the command line of one of the Programs.
func (p *Plane) Flags(program string) []string { return p.FlagsAt(program, p.Port(program)) }

// FlagsAt is Flags for another port.
func (p *Plane) FlagsAt(program string, port int) []string {
	pki, listen := p.Dir.PKI(), kubeflags.Listen{IP: loopback, Port: port}
	if program == kubebin.APIServer {
		return p.apiServerFlags(listen)
	}
	// With a certificate of the plane's, a probe can tell a controller from a stranger on its port.
	serving := pki.APIServer(p.Plane).Serving
	certificate := []string{"--tls-cert-file=" + serving.Cert, "--tls-private-key-file=" + serving.Key}
	if program == kubebin.Scheduler {
		return slices.Concat(kubeflags.Scheduler(p.Plane, pki, listen), certificate)
	}
	// Each of its controllers first gets an account and a token, which the usual burst spreads over five seconds.
	return slices.Concat(kubeflags.ControllerManager(p.Plane, pki, listen), certificate, []string{"--kube-api-burst=300"})
}

func (p *Plane) apiServerFlags(listen kubeflags.Listen) []string {
	flags := kubeflags.APIServer(p.Plane, p.Dir.PKI(), listen, p.etcd())
	// Any managed shard may move to memory, and that must not restart the only apiserver.
	if flags = slices.DeleteFunc(flags, func(f string) bool { return f == shortLeaseReuse }); p.Managed() {
		flags = append(flags, shortLeaseReuse)
	}
	// The front takes the port over before this one lets go of it.
	return append(flags, "--advertise-address="+loopback, "--permit-port-sharing")
}

const shortLeaseReuse = "--lease-reuse-duration-seconds=3"

// sharedEndpoint is where kube-apiserver finds a shard, whichever members it has.
func (p *Plane) sharedEndpoint(s shard.Shard) []string {
	if !s.Managed() {
		return s.Endpoints
	}
	return []string{p.Ports.url(SharedPort(s))}
}

// Items lists the credentials that one of the Programs reads.
func (p *Plane) Items(program string) []credentials.Item {
	switch program {
	case kubebin.APIServer:
		return p.Dir.PKI().APIServer(p.Plane).Items
	case kubebin.ControllerManager:
		return p.Dir.PKI().ControllerManager().Items
	}
	return p.Dir.PKI().Scheduler().Items
}

// Endpoints are the URLs of a shard's members, but for those that are leaving.
func (p *Plane) Endpoints(s shard.Shard) []string {
	var urls []string
	for i, m := range p.peers(s) {
		if !s.Managed() || p.Built(s).HasMember(i) {
			urls = append(urls, m.ClientURL)
		}
	}
	return urls
}

func (p *Plane) peers(s shard.Shard) []etcdcluster.Member {
	var members []etcdcluster.Member
	for _, url := range s.Endpoints {
		members = append(members, etcdcluster.Member{Name: url, ClientURL: url})
	}
	for _, name := range s.MemberNames() {
		members = append(members, etcdcluster.Member{Name: name, ClientURL: p.Ports.url(ClientPort(name)), PeerURL: p.Ports.url(PeerPort(name))})
	}
	return members
}

// ClientFiles are the identity with which tools talk to a shard.
func (p *Plane) ClientFiles(s shard.Shard) etcdcluster.TLSFiles {
	if !s.Managed() {
		return p.Dir.PKI().APIServer(p.Plane).Etcd
	}
	return p.Dir.PKI().Etcd(s).Root
}

// Cluster returns a way to reach a shard, with the certificate that is on disk now.
func (p *Plane) Cluster(s shard.Shard) (etcdcluster.Cluster, error) {
	tls, err := p.ClientFiles(s).ClientTLS()
	return etcdcluster.Cluster{Members: p.peers(s), TLS: tls}, err
}

// Member describes one member of a managed shard.
func (p *Plane) Member(s shard.Shard, name string) member.Member {
	files, volume := p.Dir.PKI().Etcd(s), p.Dir.Volume(s, name)
	return member.Member{
		Name:          name,
		Shard:         s.Name,
		Generation:    s.Generation,
		Peers:         p.peers(s),
		Volume:        volume,
		ListenIP:      loopback,
		QuotaBytes:    s.QuotaBytes,
		NoFsync:       filepath.Base(filepath.Dir(volume)) == emptyDirsDir,
		Server:        files.Server,
		Peer:          files.Peer,
		Client:        files.Root,
		TLSMinVersion: p.TLS.EtcdMinVersion(),
		Ciphers:       p.TLS.Ciphers,
		Seed:          func(_ context.Context, from record.Seed, file string) error { return p.Dir.seed(s, from, file) },
	}
}

// ShardNames lists the shards, the default one first.
func (p *Plane) ShardNames() []string {
	var names []string
	for _, s := range p.Shards {
		names = append(names, s.Name)
	}
	return names
}

// Shard returns the named shard, or an error that lists those that there are.
func (p *Plane) Shard(name string) (shard.Shard, error) {
	names := p.ShardNames()
	if i := slices.Index(names, name); i >= 0 {
		return p.Shards[i], nil
	}
	return shard.Shard{}, fmt.Errorf("plane %s has no shard %q; its shards are %s", p.Name, name, strings.Join(names, ", "))
}

// DefragTarget returns a managed shard as package defrag needs it.
func (p *Plane) DefragTarget(s shard.Shard, thresholds defrag.Thresholds) (defrag.Shard, error) {
	cluster, err := p.Cluster(s)
	room := func(_ context.Context, m etcdcluster.Member) (int64, error) {
		return defrag.FreeBytes(p.Dir.Volume(s, m.Name))
	}
	return defrag.Shard{Cluster: cluster, Thresholds: thresholds, Room: room}, err
}
