package credentials

import (
	"context"
	"crypto/tls"
	"fmt"
	"path/filepath"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/shard"
)

// Dir is a directory with a subdirectory for each item. Pods mount their items in this shape too,
// so both runtimes build the same flags.
type Dir string

// PodDir is where pods mount their items.
const PodDir Dir = "/etc/shardplane/pki"

// Path locates one of an item's files.
func (d Dir) Path(item Item, file string) string { return filepath.Join(string(d), item.Name, file) }

func (d Dir) pair(leaf Item, ca string) etcdcluster.TLSFiles {
	return etcdcluster.TLSFiles{CA: ca, Cert: d.Path(leaf, leaf.Files[0]), Key: d.Path(leaf, leaf.Files[1])}
}

// EtcdFiles are what a member and its helpers read.
type EtcdFiles struct {
	Items []Item
	// Server and Peer are for the two ports, Metrics for the scraper's. Root is our tools' identity.
	Server, Peer, Metrics, Root etcdcluster.TLSFiles
}

// Etcd locates a shard's files.
func (d Dir) Etcd(s shard.Shard) EtcdFiles {
	own := itemsOf(s)
	return EtcdFiles{
		Items:   []Item{own.server, own.peer, own.trust, etcdRootTLS, etcdMetricsCA, etcdServersCA},
		Server:  d.pair(own.server, d.Path(own.trust, clientCA)),
		Peer:    d.pair(own.peer, d.Path(own.trust, peerCA)),
		Metrics: d.pair(own.server, d.Path(etcdMetricsCA, caCert)),
		Root:    d.pair(etcdRootTLS, d.Path(own.trust, serverCA)),
	}
}

// AnyShard is our tools' identity, with trust in every shard of the plane.
func (d Dir) AnyShard() etcdcluster.TLSFiles {
	return d.pair(etcdRootTLS, d.Path(etcdServersCA, caCert))
}

// MoverItems are what the mover reads: AnyShard, and what it serves seeds with.
func MoverItems(defaultShard shard.Shard) []Item {
	return append(SeedItems(defaultShard), etcdRootTLS, etcdServersCA)
}

// APIServerFiles are what kube-apiserver reads.
type APIServerFiles struct {
	Items                     []Item
	Serving, FrontProxy, Etcd etcdcluster.TLSFiles
	// Kubelet has no authority, and Tunnel is empty without Konnectivity.
	Kubelet, Tunnel etcdcluster.TLSFiles
	SigningKey      string
}

// APIServer locates kube-apiserver's files.
func (d Dir) APIServer(p *plane.Plane) APIServerFiles {
	files := APIServerFiles{
		Items:      []Item{apiServerTLS, frontProxyTLS, kubeletTLS, kubeTrust, signingKey, ServerConfig},
		Serving:    d.pair(apiServerTLS, d.Path(kubeTrust, caCert)),
		FrontProxy: d.pair(frontProxyTLS, d.Path(kubeTrust, frontProxyCA)),
		Kubelet:    d.pair(kubeletTLS, ""),
		SigningKey: d.Path(signingKey, signingKeyFile),
	}
	if p.Konnectivity() {
		files.Items, files.Tunnel = append(files.Items, tunnelClientTLS), d.pair(tunnelClientTLS, files.Serving.CA)
	}
	if supplied, ok := Supplied(p); ok {
		files.Items = append(files.Items, supplied)
		files.Etcd = d.pair(supplied, d.Path(supplied, SuppliedCA))
		return files
	}
	trust := layoutCA(p.Record.Layout)
	if p.Routed {
		trust = routerCA
	}
	files.Items, files.Etcd = append(files.Items, etcdAPIServerTLS, trust), d.pair(etcdAPIServerTLS, d.Path(trust, caCert))
	return files
}

// SuppliedCA is the authority in the Supplied item. The apiserver reads it only at start.
const SuppliedCA = "etcd-client-ca.crt"

// Supplied returns the user's own identity for unmanaged shards. Shardplane never writes it.
func Supplied(p *plane.Plane) (item Item, ok bool) {
	u := p.Spec.Etcd.Unmanaged
	if u == nil {
		return Item{}, false
	}
	return Item{Name: u.TLS.ClientSecret.Name, Files: []string{"etcd-client.crt", "etcd-client.key", SuppliedCA}}, true
}

// ControllerFiles are what kube-controller-manager or kube-scheduler reads.
type ControllerFiles struct {
	Items      []Item
	Kubeconfig string
	// Serving has no authority, and exists only for pods.
	Serving etcdcluster.TLSFiles
	// Only the controller manager has these.
	Trust, CACert, CAKey, SigningKey string
}

// ControllerManager locates kube-controller-manager's files.
func (d Dir) ControllerManager() ControllerFiles {
	return ControllerFiles{
		Items:      []Item{managerConfig, clusterSigner, signingKey, controllersTLS},
		Serving:    d.pair(controllersTLS, ""),
		Kubeconfig: d.Path(managerConfig, KubeconfigFile),
		Trust:      d.Path(managerConfig, caCert),
		CACert:     d.Path(clusterSigner, caCert),
		CAKey:      d.Path(clusterSigner, caKey),
		SigningKey: d.Path(signingKey, signingKeyFile),
	}
}

// Scheduler locates kube-scheduler's files.
func (d Dir) Scheduler() ControllerFiles {
	return ControllerFiles{Items: []Item{schedulerConfig, controllersTLS}, Kubeconfig: d.Path(schedulerConfig, KubeconfigFile), Serving: d.pair(controllersTLS, "")}
}

// EntranceFiles are what Konnectivity's server or the relay reads. The relay has no authority and no kubeconfig.
type EntranceFiles struct {
	Items      []Item
	Serving    etcdcluster.TLSFiles
	Kubeconfig string
}

// Konnectivity locates its server's files. The authority is that of the apiservers' certificate.
func (d Dir) Konnectivity() EntranceFiles {
	return EntranceFiles{
		Items:      []Item{tunnelTLS, tunnelConfig, kubeTrust},
		Serving:    d.pair(tunnelTLS, d.Path(kubeTrust, frontProxyCA)),
		Kubeconfig: d.Path(tunnelConfig, KubeconfigFile),
	}
}

// Relay locates the relay's files.
func (d Dir) Relay() EntranceFiles {
	return EntranceFiles{Items: []Item{relayTLS}, Serving: d.pair(relayTLS, "")}
}

// Getter is the reading half of a Store.
type Getter interface {
	Get(ctx context.Context, item Item) (Files, error)
}

// Get makes a Set a Getter.
func (s Set) Get(_ context.Context, item Item) (Files, error) { return s[item.Name], nil }

// RootTLS returns the configuration with which our own tools talk to a shard.
func RootTLS(ctx context.Context, from Getter, s shard.Shard) (*tls.Config, error) {
	return tlsOf(ctx, from, itemsOf(s).trust, serverCA, etcdRootTLS)
}

func tlsOf(ctx context.Context, from Getter, trust Item, authorities string, leaf Item) (*tls.Config, error) {
	parse, err := readTLS(ctx, from, trust, authorities, leaf)
	if err != nil {
		return nil, err
	}
	return parse()
}

func readTLS(ctx context.Context, from Getter, trust Item, authorities string, leaf Item) (parse func() (*tls.Config, error), _ error) {
	var found []Files
	for _, item := range []Item{trust, leaf} {
		files, err := from.Get(ctx, item)
		if err != nil {
			return nil, err
		}
		if files == nil {
			return nil, fmt.Errorf("%s does not exist yet", item.Name)
		}
		found = append(found, files)
	}
	ca, cert, key := found[0][authorities], found[1][leaf.Files[0]], found[1][leaf.Files[1]]
	return func() (*tls.Config, error) { return etcdcluster.ClientTLS(ca, cert, key) }, nil
}
