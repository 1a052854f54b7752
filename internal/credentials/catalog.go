// Package credentials lists a plane's authorities, certificates, trust bundles and kubeconfigs,
// and keeps them in a Store.
//
// The token signing key is made once, and an authority is replaced only by a rotation, whose step
// is in the record. The loss of an authority begins one. All else follows from them, and is reissued
// when it is missing, wrong or near its end.
package credentials

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/pki"
	"github.com/shardplane/shardplane/support/shard"
)

// Item is a named group of files: a Secret or a ConfigMap in a cluster, a directory on a laptop.
type Item struct {
	Name  string
	Files []string
	// Public items hold no private key.
	Public bool
	// Reloaded items are read again by those that use them. Set.AtStart says what of them is not.
	Reloaded bool
}

// File names within items.
const (
	caCert  = "ca.crt"
	caKey   = "ca.key"
	tlsCert = "tls.crt"
	tlsKey  = "tls.key"
	// sourceFile names the user's Secret that an authority is a copy of. It is empty for our own.
	sourceFile     = "source"
	signingKeyFile = "service-account.key"
	// KubeconfigFile is the kubeconfig in Admin.
	KubeconfigFile = "kubeconfig"

	serverCA     = "server-ca.crt"
	peerCA       = "peer-ca.crt"
	clientCA     = "client-ca.crt"
	frontProxyCA = "front-proxy-ca.crt"
)

// FrontProxyName is the common name under which the apiserver calls aggregated APIs.
const FrontProxyName = "front-proxy-client"

// The users that the hosted cluster must grant rights to.
const (
	KubeletClientName = "kube-apiserver-kubelet-client"
	KonnectivityName  = "system:konnectivity-server"
)

// The items of the hosted cluster.
var (
	rootCA           = authorityItem(plane.RootCA)
	frontProxySigner = authorityItem(plane.FrontProxySigner)
	signingKey       = Item{Name: "service-account-key", Files: []string{signingKeyFile}}
	kubeTrust        = Item{Name: "kube-trust", Files: []string{caCert, frontProxyCA}, Public: true}
	apiServerTLS     = leafItem("kube-apiserver-tls", "tls")
	frontProxyTLS    = leafItem("front-proxy-client-tls", "tls")
	kubeletTLS       = leafItem("kubelet-client-tls", "tls")
	managerConfig    = controllerItem("kube-controller-manager-kubeconfig")
	schedulerConfig  = controllerItem("kube-scheduler-kubeconfig")
	// clusterSigner is the one of root-ca and its successor that signs the hosted cluster's requests.
	clusterSigner = Item{Name: "cluster-signer", Files: []string{caCert, caKey}}

	// Admin holds a cluster administrator's kubeconfig, whose rights come from RBAC.
	Admin = Item{Name: "admin-kubeconfig", Files: []string{tlsCert, tlsKey, KubeconfigFile}}
	// SuperAdmin holds one that bypasses RBAC: Shardplane's own, and a person's last resort.
	SuperAdmin = Item{Name: "super-admin-kubeconfig", Files: []string{tlsCert, tlsKey, KubeconfigFile}}
)

// The items of Konnectivity and the relay. Konnectivity's certificates are read only at start, on both sides.
var (
	tunnelTLS       = Item{Name: "konnectivity-server-tls", Files: []string{tlsCert, tlsKey}}
	tunnelClientTLS = Item{Name: "konnectivity-client-tls", Files: []string{tlsCert, tlsKey}}
	tunnelConfig    = controllerItem("konnectivity-server-kubeconfig")
	relayTLS        = leafItem("shardplane-relay-tls", "tls")
)

// The items with which Prometheus scrapes the servers, whose pods alone serve metrics.
var (
	controllersTLS = leafItem("kube-controllers-tls", "tls")
	kubeScraperTLS = leafItem("kube-metrics-client-tls", "tls")
)

// The items that package serverconfig keeps.
var (
	// Keyring has the keys of the hosted cluster's Secrets, and how far their rotation has come.
	Keyring = Item{Name: "encryption-keys", Files: []string{KeyringFile}}
	// ServerConfig has kube-apiserver's configuration files. Those that it does not need are empty.
	ServerConfig = Item{Name: "kube-apiserver-config", Files: []string{EncryptionFile, SerialFile, EgressFile, AuthenticationFile, AuditPolicyFile, AuditWebhookFile}}
)

// The files of those two.
const (
	KeyringFile    = "keyring.json"
	EncryptionFile = "encryption.yaml"
	// SerialFile numbers the version of the keyring that EncryptionFile is of.
	SerialFile         = "keyring-serial"
	EgressFile         = "egress.yaml"
	AuthenticationFile = "authentication.yaml"
	AuditPolicyFile    = "audit-policy.yaml"
	AuditWebhookFile   = "audit-webhook.yaml"
)

// The items that all managed shards share.
var (
	etcdSigner        = authorityItem(plane.EtcdSigner)
	etcdMetricsSigner = authorityItem(plane.EtcdMetricsSigner)
	etcdServersCA     = Item{Name: "etcd-ca", Files: []string{caCert}, Public: true, Reloaded: true}
	etcdMetricsCA     = Item{Name: "etcd-metrics-ca", Files: []string{caCert}, Public: true, Reloaded: true}
	etcdAPIServerTLS  = leafItem("etcd-client-tls", "etcd-client")
	etcdRootTLS       = leafItem("etcd-root-client-tls", "etcd-client")
	etcdScraperTLS    = leafItem("etcd-metrics-client-tls", "etcd-client")
)

// layoutCA has the serving authorities of one layout's shards. It is apart from etcd-ca so that a
// shard which comes or goes with a move restarts no apiserver.
func layoutCA(layout int) Item {
	return Item{Name: fmt.Sprintf("etcd-ca-%d", layout), Files: []string{caCert}, Public: true}
}

// routerCA takes its place behind the router, which reads the first file anew as shards come and go.
// Nothing reads the second. It changes with each step of a rotation, which thus restarts the apiservers.
var routerCA = Item{Name: "etcd-router-ca", Files: []string{caCert, "rotating.crt"}, Public: true, Reloaded: true}

// shardItems are one shard's own. Its trust is apart from etcd-ca so that no other shard changes it.
type shardItems struct{ serverSigner, peerSigner, server, peer, trust Item }

func itemsOf(s shard.Shard) shardItems {
	stem := s.Names().Stem
	return shardItems{
		serverSigner: authorityItem(plane.ServerSigner(s)),
		peerSigner:   authorityItem(plane.PeerSigner(s)),
		server:       leafItem(stem+"-server-tls", "server"),
		peer:         leafItem(stem+"-peer-tls", "peer"),
		trust:        Item{Name: plane.TrustStem(s) + "-trust", Files: []string{serverCA, peerCA, clientCA}, Public: true},
	}
}

func authorityItem(name string) Item {
	return Item{Name: name, Files: []string{caCert, caKey, sourceFile}}
}

// successorItem exists only during a rotation.
func successorItem(authority Item) Item { return authorityItem(authority.Name + "-next") }

// leafItem has the certificate as its first file and the key as its second.
func leafItem(name, stem string) Item {
	return Item{Name: name, Files: []string{stem + ".crt", stem + ".key"}, Reloaded: true}
}

// controllerItem has a kubeconfig that points at the other files, because client-go reloads a certificate only from a file.
func controllerItem(name string) Item {
	return Item{Name: name, Files: []string{tlsCert, tlsKey, caCert, KubeconfigFile}, Reloaded: true}
}

// catalog is everything that a plane needs, and how each part follows from the others.
type catalog struct {
	authorities []Item
	leaves      []leaf
	bundles     []bundle
	// unissued names the authorities of shards that a move adds, until the record says that they exist.
	unissued []string
}

type leaf struct {
	item, signer Item
	request      pki.Request
}

// judgedOutside reports whether those who check the leaf may lack a new authority until its rotation is confirmed.
func (l leaf) judgedOutside() bool {
	// Only Prometheus checks the controllers, and it follows kube-trust.
	return l.request.Server && l.item.Name != controllersTLS.Name || l.item.Name == kubeletTLS.Name
}

// bundle has, for each of its item's files, the authorities whose certificates go in it.
type bundle struct {
	item    Item
	signers [][]Item
}

var loopback = []string{"localhost", "127.0.0.1", "::1"}

func catalogOf(p *plane.Plane) catalog {
	c := catalog{
		authorities: []Item{rootCA, frontProxySigner},
		leaves: []leaf{
			{apiServerTLS, rootCA, pki.Request{CommonName: "kube-apiserver", Hosts: apiServerHosts(p), Server: true}},
			{frontProxyTLS, frontProxySigner, client(FrontProxyName)},
			{kubeletTLS, rootCA, client(KubeletClientName)},
			// First, because an Admin that an earlier release has stored loses system:masters here.
			{SuperAdmin, rootCA, client("system:super-admin", "system:masters")},
			{Admin, rootCA, client("system:admin", v1alpha1.AdminsGroup)},
			{managerConfig, rootCA, client("system:kube-controller-manager")},
			{schedulerConfig, rootCA, client("system:kube-scheduler")},
		},
		bundles: []bundle{{kubeTrust, [][]Item{{rootCA}, {frontProxySigner}}}},
	}
	c.addEntrances(p)
	if !p.Local {
		c.leaves = append(c.leaves,
			leaf{controllersTLS, rootCA, pki.Request{CommonName: "kube-controllers", Hosts: []string{"kube-controller-manager", "kube-scheduler"}, Server: true}},
			leaf{kubeScraperTLS, rootCA, client("shardplane:scraper", "system:monitoring")},
		)
	}
	if p.Managed() {
		c.addEtcd(p)
	}
	if lifetime := p.Spec.Certificates.LeafLifetime; lifetime != nil {
		for i := range c.leaves {
			c.leaves[i].request.Lifetime = lifetime.Duration
		}
	}
	return c
}

func (c *catalog) addEntrances(p *plane.Plane) {
	if p.Konnectivity() {
		hosts := append(plane.Hosts(p.Record.Addresses.Tunnel), plane.ServiceHost(plane.ProxyService, p.Namespace))
		c.leaves = append(c.leaves,
			leaf{tunnelTLS, rootCA, pki.Request{CommonName: plane.TunnelService, Hosts: hosts, Server: true}},
			// Not from root-ca, which signs for any kubelet that asks.
			leaf{tunnelClientTLS, frontProxySigner, client("konnectivity-client")},
			leaf{tunnelConfig, rootCA, client(KonnectivityName)},
		)
	}
	if p.Relayed() {
		hosts := append(plane.Hosts(p.Record.Addresses.Relay), plane.RelayService)
		c.leaves = append(c.leaves, leaf{relayTLS, rootCA, pki.Request{CommonName: plane.RelayService, Hosts: hosts, Server: true}})
	}
}

func (c *catalog) addEtcd(p *plane.Plane) {
	c.authorities = append(c.authorities, etcdSigner, etcdMetricsSigner)
	c.leaves = append(c.leaves,
		leaf{etcdAPIServerTLS, etcdSigner, client("etcd-client", "kubernetes")},
		leaf{etcdRootTLS, etcdSigner, client("root", "kubernetes")},
		leaf{etcdScraperTLS, etcdMetricsSigner, client("etcd-metrics-client", "kubernetes")},
	)
	var serverSigners []Item
	for _, s := range p.Running() {
		own, names := itemsOf(s), s.Names()
		members := append([]string{"*." + plane.ServiceHost(names.DiscoveryService, p.Namespace)}, loopback...)
		clients := append([]string{names.ClientService, plane.ServiceHost(names.ClientService, p.Namespace)}, members...)
		organization := []string{"kubernetes"}
		c.leaves = append(c.leaves,
			leaf{own.server, own.serverSigner, pki.Request{CommonName: "etcd-server", Organizations: organization, Hosts: clients, Server: true}},
			leaf{own.peer, own.peerSigner, pki.Request{CommonName: names.DiscoveryService, Organizations: organization, Hosts: members, Server: true, Client: true}},
		)
		if slices.ContainsFunc(serverSigners, func(have Item) bool { return have.Name == own.serverSigner.Name }) {
			continue // another generation of the shard
		}
		c.authorities = append(c.authorities, own.serverSigner, own.peerSigner)
		c.bundles = append(c.bundles, bundle{own.trust, [][]Item{{own.serverSigner}, {own.peerSigner}, {etcdSigner}}})
		serverSigners = append(serverSigners, own.serverSigner)
		if p.Record.Shard(s.Name) == nil && !p.Record.Move.KeysIssued {
			c.unissued = append(c.unissued, own.serverSigner.Name, own.peerSigner.Name)
		}
	}
	c.bundles = append(c.bundles, bundle{etcdServersCA, [][]Item{serverSigners}}, bundle{etcdMetricsCA, [][]Item{{etcdMetricsSigner}}}, layoutBundle(p))
	routed := p.Routed
	if len(p.Standby()) > 0 {
		c.bundles, routed = append(c.bundles, layoutBundle(p.Other())), routed || p.Other().Routed
	}
	if routed {
		c.bundles = append(c.bundles, routerBundle(p, serverSigners))
	}
}

// routerBundle always has the default shard's authority among the rotating, as no file may be empty.
func routerBundle(p *plane.Plane, signers []Item) bundle {
	rotating := []Item{signers[0]}
	for _, signer := range signers[1:] {
		if slices.ContainsFunc(p.Record.Trust.Rotations, func(r record.Rotation) bool { return r.Authority == signer.Name }) {
			rotating = append(rotating, signer)
		}
	}
	return bundle{routerCA, [][]Item{signers, rotating}}
}

func layoutBundle(p *plane.Plane) bundle {
	var signers []Item
	for _, s := range p.Shards {
		signers = append(signers, itemsOf(s).serverSigner)
	}
	return bundle{layoutCA(p.Record.Layout), [][]Item{signers}}
}

func (c catalog) leavesOf(signer Item) []leaf {
	return slices.DeleteFunc(slices.Clone(c.leaves), func(l leaf) bool { return l.signer.Name != signer.Name })
}

func client(name string, groups ...string) pki.Request {
	return pki.Request{CommonName: name, Organizations: groups, Client: true}
}

func apiServerHosts(p *plane.Plane) []string {
	hosts := slices.Concat([]string{
		plane.APIServerService, plane.ServiceHost(plane.APIServerService, p.Namespace),
		// The names inside the hosted cluster, whose domain is its own.
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local",
	}, loopback)
	for _, cidr := range p.Record.ServiceCIDRs {
		if prefix, err := netip.ParsePrefix(cidr); err == nil {
			hosts = append(hosts, prefix.Masked().Addr().Next().String())
		}
	}
	for _, name := range p.ExposedNames() {
		if !slices.Contains(hosts, name) {
			hosts = append(hosts, name)
		}
	}
	return hosts
}

// Items lists everything that Ensure keeps for a plane, outside a rotation.
func Items(p *plane.Plane) []Item {
	c := catalogOf(p)
	items := append([]Item{signingKey, clusterSigner}, c.authorities...)
	for _, l := range c.leaves {
		items = append(items, l.item)
	}
	for _, b := range c.bundles {
		items = append(items, b.item)
	}
	return items
}

// AllItems is Items, and those that package serverconfig keeps.
func AllItems(p *plane.Plane) []Item { return append(Items(p), Keyring, ServerConfig) }
